// A trace: rows fetch their detail when opened, anchors reach into them, and a running turn is
// polled. It needs morph.js.

const POLL_MS = 700;
const trace = document.getElementById("trace");
const trouble = document.getElementById("trouble");
const loads = new WeakMap(); // A container's address, and the promise of its content.

function report(text) {
  trouble.textContent = text;
  trouble.hidden = !text;
}

async function get(url) {
  // With this header, being signed out is an error and not a redirect to the form.
  const response = await fetch(url, { headers: { "HX-Request": "true" } }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response.text();
  const plain = response.headers.get("Content-Type")?.startsWith("text/plain");
  const failure = response.status === 404 ? "This trace is no longer there." : "The server failed.";
  const error = new Error(plain ? await response.text() : failure);
  throw Object.assign(error, { lasting: response.status < 500 });
}

function load(details) {
  const box = details.querySelector(":scope > [data-src]");
  if (!box) return;
  const { src } = box.dataset;
  if (loads.get(box)?.src !== src) {
    const done = get(src).then(
      (html) => box.dataset.src === src && morphChildren(box, parseNodes(html)),
      (error) => {
        box.textContent = `${error.message} Open this again to retry.`;
        loads.delete(box);
      },
    );
    loads.set(box, { src, done });
  }
  return loads.get(box).done;
}

// Open whatever holds the anchor, a level at a time: its step, then the folds of messages.
async function reveal() {
  const id = location.hash.slice(1);
  const [, prefix, number] = id.match(/^(.*message)-(\d+)$/) ?? [];
  const holds = ({ dataset }) =>
    dataset.prefix === prefix && +dataset.first <= number && number <= +dataset.last;
  const opened = new Set();
  const open = (details) => {
    opened.add(details);
    details.open = true;
    return load(details);
  };
  const step = document.getElementById(id.match(/^step-\d+/)?.[0]);
  if (step) await open(step);
  for (let fold; (fold = [...trace.querySelectorAll(".fold")].find((f) => holds(f) && !opened.has(f))); ) {
    await open(fold);
  }
  const target = document.getElementById(id);
  if (!target) return;
  if (target.matches("details")) await open(target);
  target.querySelector("summary")?.focus({ preventScroll: true });
  target.scrollIntoView();
}

function update(html) {
  const [next] = parseNodes(html);
  const focused = document.activeElement.matches("summary") && document.activeElement.parentNode.id;
  const open = new Set([...trace.querySelectorAll("details[open][id]")].map(({ id }) => id));
  // The new HTML has empty containers, so it takes a copy of what they have fetched.
  for (const box of next.querySelectorAll("[data-src]")) {
    const old = document.getElementById(box.parentNode.id)?.querySelector(":scope > [data-src]");
    if (old) box.append(...old.cloneNode(true).childNodes);
  }
  // What was typed into one approval card must never be morphed into the next.
  for (const card of trace.querySelectorAll(".approval")) {
    if (!next.querySelector(`#${card.id}`)) card.remove();
  }
  morph(trace, next);
  for (const controls of trace.querySelectorAll(".steering > *")) htmx.process(controls);
  // Morphing goes by position, and an approval or a recovery can push rows down.
  for (const details of trace.querySelectorAll("details[id]")) {
    details.open = open.has(details.id);
    if (details.open) load(details);
  }
  document.getElementById(focused)?.querySelector("summary").focus({ preventScroll: true });
}

async function follow() {
  while (trace.dataset.poll) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (document.hidden) continue;
    try {
      const html = await get(trace.dataset.poll);
      if (html) update(html);
      report("");
    } catch (error) {
      report(`${error.message}${error.lasting ? "" : " Trying again…"}`);
      if (error.lasting) return;
    }
  }
}

async function copy(button) {
  // Without HTTPS a browser offers no clipboard, so the command is shown instead.
  if (!navigator.clipboard) return location.assign(button.dataset.copy);
  // Safari allows a write only during the click, but lets its content come later.
  const text = get(button.dataset.copy).then((command) => new Blob([command], { type: "text/plain" }));
  try {
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
  } catch {
    return location.assign(button.dataset.copy);
  }
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy as curl"), 2000);
}

function move(by) {
  const rows = [...trace.querySelectorAll("summary")].filter((row) => row.checkVisibility());
  const at = rows.indexOf(document.activeElement.closest("details")?.querySelector("summary"));
  rows[at < 0 ? 0 : at + by]?.focus();
}

trace.addEventListener("toggle", ({ target }) => target.open && load(target), true);
trace.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  // Following a link to where we already are fires no hashchange.
  if (target.closest("a")?.getAttribute("href") === location.hash) reveal();
});
trace.addEventListener("htmx:afterRequest", ({ target, detail: { successful, xhr } }) => {
  const refusal = target.closest(".steering > *")?.querySelector(".refusal");
  if (!refusal) return;
  const plain = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  refusal.textContent = plain ? xhr.responseText : "That did not work. Try again.";
  refusal.hidden = Boolean(successful);
});
document.addEventListener("keydown", (event) => {
  const by = { j: 1, k: -1 }[event.key];
  const typing = event.target.matches("input, textarea, select");
  if (by && !typing && !event.ctrlKey && !event.metaKey && !event.altKey) move(by);
});
addEventListener("hashchange", reveal);
reveal();
follow();
