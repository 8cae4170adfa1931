// Updates the page in place. Selected text is neither moved nor rewritten, so it stays selected.
/* global Node, getSelection */

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

const isSameKind = (a, b) => a.nodeName === b.nodeName && a.dataset?.key === b.dataset?.key;

function patchAttributes(node, wanted) {
  for (const { name } of [...node.attributes])
    if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    // The content security policy refuses a style that is set as an attribute.
    if (name === "style") node.style.cssText = value;
    else node.setAttribute(name, value);
  }
}

function patchNode(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeType === Node.ELEMENT_NODE) {
    patchAttributes(node, wanted);
    patch(node, [...wanted.childNodes]);
  } else if (!isSelected(node)) node.data = wanted.data;
}

// Makes the children of `parent` like the `wanted` nodes. Those with a data-key are matched by it.
export function patch(parent, wanted) {
  const spare = [...parent.childNodes];
  const children = wanted.map((child) => {
    const index = spare.findIndex((node) => isSameKind(node, child));
    if (index < 0) return child;
    const [node] = spare.splice(index, 1);
    patchNode(node, child);
    return node;
  });
  for (const node of spare) node.remove();
  if (children.length === 0) return;

  const fixed = Math.max(children.findIndex(isSelected), 0);
  if (children[fixed].parentNode !== parent) parent.prepend(children[fixed]);
  for (let i = fixed; i > 0; i--)
    if (children[i].previousSibling !== children[i - 1]) children[i].before(children[i - 1]);
  for (let i = fixed + 1; i < children.length; i++)
    if (children[i].previousSibling !== children[i - 1]) children[i - 1].after(children[i]);
}
