"""A real SMTP server on loopback."""

import asyncio
import email
import email.policy
import threading

from aiosmtpd.smtp import SMTP


class MailServer:
    """`messages` holds what it accepted, as EmailMessage, and `recipients` each envelope's list.

    `fault` can be "refuse recipient", "refuse message", "drop after accepting" or "fail at quit".
    """

    def __init__(self):
        self.messages = []
        self.recipients = []
        self.fault = None

    def __enter__(self):
        # aiosmtpd's Controller cannot listen on port 0, and picking a free port first is a race.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        listen = self._loop.create_server(lambda: SMTP(self, hostname="mail.test"), "127.0.0.1", 0)
        self._server = asyncio.run_coroutine_threadsafe(listen, self._loop).result()
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"smtp://127.0.0.1:{self.port}"
        return self

    def __exit__(self, *exception):
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _close(self):
        self._server.close()
        clients = asyncio.all_tasks() - {asyncio.current_task()}
        for client in clients:
            client.cancel()
        await asyncio.gather(*clients, return_exceptions=True)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.fault == "refuse recipient":
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.fault == "refuse message":
            return "554 Looks like spam"
        self.recipients.append(envelope.rcpt_tos)
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        if self.fault == "drop after accepting":
            server.transport.abort()
        return "250 OK"

    async def handle_QUIT(self, server, session, envelope):
        if self.fault == "fail at quit":
            server.transport.abort()
        return "221 Bye"
