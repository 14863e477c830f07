"""OpenAI's Chat Completions protocol, as the many servers that offer it really speak it."""
