async function refresh() {
  const shown = document.getElementById("status");
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(5000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const status = page.getElementById("status");
    if (!response.ok || !status) throw new Error("not the page");
    shown.replaceWith(status);
    document.title = page.title;
  } catch {
    shown.classList.add("unanswered");
    shown.querySelector(".content .outcome").classList.remove("good");
    document.title = "NO ANSWER from Stormwatch";
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 2000);
