"""Fail if llama.cpp cannot be loaded on this machine."""

import xllamacpp

from chat.runtime.local.jobs import arguments

if __name__ == "__main__":
    arguments()
    xllamacpp.CommonParams()
