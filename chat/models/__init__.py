from chat.models.attachments import Attachment
from chat.models.conversations import Conversation
from chat.models.experiments import Setup
from chat.models.findings import Finding
from chat.models.pieces import Piece
from chat.models.prices import Price
from chat.models.processes import Process
from chat.models.reads import Read
from chat.models.tallies import Tally
from chat.models.turns import Recovery, Step, ToolCall, Turn

__all__ = [
    "Attachment",
    "Conversation",
    "Finding",
    "Piece",
    "Price",
    "Process",
    "Read",
    "Recovery",
    "Setup",
    "Step",
    "Tally",
    "ToolCall",
    "Turn",
]
