from chat.models.attachments import Attachment
from chat.models.cases import CaseRun, KeptCase, Trial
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
    "CaseRun",
    "Conversation",
    "Finding",
    "KeptCase",
    "Piece",
    "Price",
    "Process",
    "Read",
    "Recovery",
    "Setup",
    "Step",
    "Tally",
    "ToolCall",
    "Trial",
    "Turn",
]
