// Files for the next message: chosen with the button, dropped or pasted.
(() => {
  const form = document.getElementById("composer");
  const list = document.getElementById("chosen");
  const input = form.elements.files;
  let chosen = [];
  let sent = [];

  function choose(files) {
    chosen = files;
    const transfer = new DataTransfer();
    for (const file of files) transfer.items.add(file);
    input.files = transfer.files;
    form.setAttribute("hx-encoding", files.length ? "multipart/form-data" : "unset");
    list.replaceChildren(...files.map(chip));
  }

  function chip(file) {
    const [item, button, name] = ["li", "button", "span"].map((tag) => document.createElement(tag));
    name.textContent = file.name;
    Object.assign(button, { type: "button", className: "button", ariaLabel: `Remove ${file.name}` });
    button.addEventListener("click", () => choose(chosen.filter((other) => other !== file)));
    item.append(button);
    button.append(name);
    return item;
  }

  function add(event, files) {
    if (!files.length) return;
    event.preventDefault();
    choose([...chosen, ...files]);
    form.elements.message.focus();
  }

  document.getElementById("attach").addEventListener("click", () => {
    const picker = Object.assign(document.createElement("input"), { type: "file", multiple: true });
    picker.addEventListener("change", (event) => add(event, picker.files));
    picker.click();
  });
  form.addEventListener("paste", (event) => {
    // Spreadsheets and word processors put a picture of the text beside the text itself.
    const { files, types } = event.clipboardData;
    if (!(types.includes("text/plain") && types.includes("text/html"))) add(event, files);
  });
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  document.addEventListener("dragleave", () => document.body.classList.remove("dropping"));
  document.addEventListener("drop", (event) => {
    document.body.classList.remove("dropping");
    add(event, event.dataTransfer.files);
  });
  form.addEventListener("htmx:beforeRequest", ({ target }) => target === form && (sent = chosen));
  document.addEventListener("chat:sent", () => choose(chosen.filter((file) => !sent.includes(file))));
})();
