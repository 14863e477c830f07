from chat.models.conversations import Conversation
from chat.models.pieces import Piece
from chat.models.processes import Process
from chat.models.turns import Recovery, Step, ToolCall, Turn

__all__ = ["Conversation", "Piece", "Process", "Recovery", "Step", "ToolCall", "Turn"]
