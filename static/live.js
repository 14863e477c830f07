// Keeps the chat up to date from its socket. chat/web/live_page.py describes the changes.
(() => {
  const RECEIPT_EVERY = 32;
  const SIGNED_OUT = 4401;
  const DELETED = 4404;
  const [log, scroller, progress, offline] = ["log", "scroller", "progress", "offline"].map((id) =>
    document.getElementById(id),
  );
  let draft = null;

  // Where the children of a block are, which a later chunk may add to.
  const inner = (block) => block?.querySelector?.(":scope > code:only-child, :scope > tbody");

  function applyChunk(html, joins, sealed) {
    const nodes = parseNodes(html);
    const source = nodes[0]?.nodeName === "P" ? nodes[0] : (inner(nodes[0]) ?? nodes[0]);
    const tag = source?.localName;
    // A table with no rows yet is only the header that was repeated to reopen it.
    const repeated = joins && tag === "table";
    let target = null;
    if (joins && tag && !repeated && draft.last) {
      target = draft.last.matches(tag) ? draft.last : [...draft.last.querySelectorAll(tag)].pop();
    }
    if (draft.joined && draft.joined.target !== target) {
      morphChildren(draft.joined.target, [], draft.joined.keep);
      draft.joined = null;
    }
    if (target) {
      draft.joined ??= { target, keep: target.childNodes.length };
      if (tag === "p") source.prepend(" ");
      morphChildren(target, [...source.childNodes], draft.joined.keep);
    }
    morphChildren(draft.prose, nodes.slice(target || repeated ? 2 : 0), draft.keep);
    if (sealed) {
      const { childNodes, lastElementChild } = draft.prose;
      Object.assign(draft, { keep: childNodes.length, last: lastElementChild, joined: null });
    }
  }

  const changes = {
    append(parentId, html) {
      const [node] = parseNodes(html);
      document.getElementById(parentId).append(node);
      htmx.process(node);
    },
    morph(html) {
      const [wanted] = parseNodes(html);
      const node = document.getElementById(wanted.id);
      node.normalize();
      morph(node, wanted);
      htmx.process(document.getElementById(wanted.id));
    },
    draft(stepId, reset, reasoning, chunks) {
      if (reset) {
        const step = document.getElementById(`step-${stepId}`);
        const [thought, prose] = step.querySelectorAll(".reasoning > div, .prose");
        draft = { thought, prose, keep: 0 };
      }
      if (reasoning) draft.thought.append(reasoning);
      for (const chunk of chunks) applyChunk(...chunk);
    },
    progress(text, fraction) {
      const [label, bar] = progress.children;
      progress.hidden = !text;
      label.textContent = text;
      if (fraction === null) bar.removeAttribute("value");
      else bar.value = fraction;
    },
  };

  const isLive = () => log.lastElementChild?.lastElementChild?.matches(".live") ?? false;

  // The view follows the answer until the reader scrolls up.
  let following = true;
  let lastTop = 0;
  scroller.addEventListener("scroll", () => {
    const { scrollTop, scrollHeight, clientHeight } = scroller;
    if (scrollHeight - scrollTop - clientHeight < 40) following = true;
    else if (scrollTop < lastTop) following = false;
    lastTop = scrollTop;
  });
  document.addEventListener("chat:sent", () => (following = true));

  function settle() {
    if (!isLive()) {
      progress.hidden = true;
      document.dispatchEvent(new Event("chat:ended"));
    }
    document.getElementById("composer").classList.toggle("answering", isLive());
    requestAnimationFrame(() => following && (scroller.scrollTop = scroller.scrollHeight));
  }

  function connect(failures = 0) {
    const url = new URL(log.dataset.socket, location.href.replace(/^http/, "ws"));
    url.searchParams.set("turn", log.lastElementChild?.dataset.turn ?? 0);
    if (!isLive()) url.searchParams.set("ended", 1);
    const socket = new WebSocket(url);
    let frames = 0;
    let line = "";
    socket.onopen = () => {
      failures = 0;
      offline.hidden = progress.hidden = true;
    };
    socket.onmessage = ({ data }) => {
      if (++frames % RECEIPT_EVERY === 0) socket.send("ok");
      line += data;
      if (!data.endsWith("\n")) return;
      const batch = JSON.parse(line);
      line = "";
      for (const [kind, ...details] of batch) changes[kind](...details);
      settle();
    };
    socket.onclose = ({ code }) => {
      if (code === SIGNED_OUT) return location.reload();
      if (code === DELETED) return location.replace("/");
      offline.hidden = failures < 2;
      // Never long, so that an answer goes on soon after the server is back.
      const pause = Math.min(1000, 100 * 2 ** failures) * (0.5 + Math.random());
      setTimeout(() => connect(failures + 1), pause);
    };
  }

  settle();
  connect();
})();
