// Make part of the page equal to new HTML while touching as little as possible, so that a
// selection survives and an opened card stays open.

function parseNodes(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return [...template.content.childNodes];
}

function morph(node, wanted) {
  if (node.nodeName !== wanted.nodeName) {
    node.replaceWith(wanted);
  } else if (node.nodeType === Node.TEXT_NODE) {
    if (wanted.data.startsWith(node.data)) node.appendData(wanted.data.slice(node.length));
    else node.data = wanted.data;
  } else if (!node.isEqualNode(wanted)) {
    for (const { name } of [...node.attributes]) {
      if (name !== "open" && !wanted.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    morphChildren(node, [...wanted.childNodes]);
  }
}

// The first `keep` children stay as they are.
function morphChildren(parent, wanted, keep = 0) {
  let node = parent.childNodes[keep];
  for (const next of wanted) {
    const following = node?.nextSibling;
    if (node) morph(node, next);
    else parent.append(next);
    node = following;
  }
  while (node) {
    const following = node.nextSibling;
    node.remove();
    node = following;
  }
}
