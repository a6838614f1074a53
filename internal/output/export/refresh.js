// The page is patched in place, so that the reader keeps their place in it and whatever they have selected.

function selected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
}

// key tells which node of a new page takes the place of one that is shown.
function key(node) {
  return node.nodeName + (node.dataset?.title ?? "");
}

// held is true of a block that stays as it is while it has selected text. A change of state is never held back.
function held(shown, fresh) {
  if (!shown.matches("section, header > *") || !selected(shown)) return false;
  const state = (block) => block.matches(".outcome") && block.querySelector("strong").textContent;
  return state(shown) === state(fresh);
}

function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (held(shown, fresh)) {
    shown.classList.add("held");
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  // Nodes that stay are never moved, because a move clears the selection too.
  const unused = [...shown.childNodes];
  for (const child of [...fresh.childNodes]) {
    const blank = child.nodeType === Node.TEXT_NODE;
    const match = (blank ? unused.slice(0, 1) : unused).findIndex((node) => key(node) === key(child));
    if (match < 0) {
      shown.insertBefore(child, unused[0] ?? null);
      continue;
    }
    unused.splice(0, match).forEach((node) => node.remove());
    patch(unused.shift(), child);
  }
  unused.forEach((node) => node.remove());
}

async function refresh() {
  const shown = document.getElementById("status");
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(5000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const status = page.getElementById("status");
    if (!response.ok || !status) throw new Error("not the page");
    patch(shown, status);
    for (const expiry of document.getAnimations()) {
      expiry.cancel();
      expiry.play();
    }
    document.title = page.title;
  } catch {
    shown.classList.add("unanswered");
    shown.querySelector(".content .outcome").classList.remove("good");
    document.title = "NO ANSWER from Stormwatch";
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 2000);
