// The message box: Enter sends, and the text stays until the server has stored it.
(() => {
  const form = document.getElementById("composer");
  const problem = document.getElementById("problem");
  const { message, files, send_key: sendKey } = form.elements;
  let sent = "";

  const draftName = () => `draft ${location.pathname}`;
  const keepDraft = () => sessionStorage.setItem(draftName(), message.value);
  const newSendKey = () => (sendKey.value = crypto.getRandomValues(new Uint32Array(4)).join("-"));

  function showInSidebar(text) {
    const list = document.getElementById("conversations");
    let link = list.querySelector("[aria-current]");
    if (!link && location.pathname === form.dataset.url) return;
    if (!link) {
      link = Object.assign(document.createElement("a"), { href: form.dataset.url, dir: "auto" });
      link.textContent = text.trim().slice(0, 80);
      link.ariaCurrent = "page";
      document.createElement("li").append(link);
      document.title = `${link.textContent} · Agentsite`;
      history.replaceState(null, "", form.dataset.url);
    }
    list.prepend(link.parentElement);
  }

  function accepted() {
    // Whatever was typed while the request was under way stays.
    if (message.value.startsWith(sent)) message.value = message.value.slice(sent.length);
    keepDraft();
    newSendKey();
    showInSidebar(sent.trim() || `See ${files.files[0]?.name}.`);
    document.dispatchEvent(new Event("chat:sent"));
  }

  function explain(xhr) {
    if (xhr.getResponseHeader("Content-Type")?.startsWith("text/plain")) return xhr.responseText;
    if (!xhr.status) return "The server cannot be reached. Try again shortly.";
    if (xhr.status === 400 || xhr.status === 413) return "That is too large to send.";
    return `That did not work (HTTP ${xhr.status}). Reload the page and try again.`;
  }

  message.value ||= sessionStorage.getItem(draftName()) ?? "";
  newSendKey();
  message.addEventListener("input", keepDraft);
  message.addEventListener("keydown", (event) => {
    // Safari ends a composition before its Enter arrives, and marks that with code 229.
    const composing = event.isComposing || event.keyCode === 229;
    if (event.key !== "Enter" || event.shiftKey || composing) return;
    event.preventDefault();
    if (message.value.trim() || files.files.length) form.requestSubmit();
  });
  document.addEventListener("htmx:beforeRequest", ({ detail }) => {
    if (detail.elt === form) sent = message.value;
  });
  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    problem.hidden = Boolean(detail.successful);
    problem.dataset.status = detail.xhr.status;
    if (!detail.successful) problem.textContent = explain(detail.xhr);
    else if (detail.elt === form) accepted();
  });
  document.addEventListener("chat:ended", () => {
    problem.hidden ||= problem.dataset.status === "409";
  });
  document.addEventListener(
    "toggle",
    ({ target }) => target.matches(".choices > [open]") && target.querySelector("form > *").focus(),
    true,
  );
})();
