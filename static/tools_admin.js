// The tool pages in /admin/: ticking many tools at once, and a trial's progress.
const boxesIn = (scope) => [...scope.querySelectorAll("input[name=tool]")];
const scopeOf = (master) => master.closest(master.dataset.ticks);

function showTicks() {
  for (const master of document.querySelectorAll("[data-ticks]")) {
    const boxes = boxesIn(scopeOf(master));
    master.checked = boxes.every((box) => box.checked);
    master.indeterminate = !master.checked && boxes.some((box) => box.checked);
  }
  const count = boxesIn(document).filter((box) => box.checked).length;
  document.querySelector("#bulk output").value = count ? `${count} selected` : "Select all";
}

document.addEventListener("change", ({ target }) => {
  if (target.form?.id !== "bulk") return;
  if (target.dataset.ticks) for (const box of boxesIn(scopeOf(target))) box.checked = target.checked;
  showTicks();
});

function sayOfTrial(text) {
  document.querySelector("#trial pre")?.remove();
  document.querySelector("#trial output").value = text;
}

document.addEventListener("htmx:beforeRequest", () => sayOfTrial("Running…"));
for (const failure of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(failure, () => sayOfTrial("No result came. Reload: the history says whether it ran."));
}
