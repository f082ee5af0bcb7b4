// Refreshes live pages and helps with ticking rows. Every page also works without this script.
"use strict";

(() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const TIMEOUT_MS = 30000;

  function isBeingRead() {
    const selection = getSelection();
    return document.hidden || (selection && !selection.isCollapsed);
  }

  // A link is known by its address, since its text may be a count or an age. If the link has gone,
  // the focus goes to the nearest link before it that remains, so that Tab goes on from there.
  function rememberFocus(region) {
    const stops = () => {
      const seen = new Map();
      return all("a[href], summary, .lj-table, pre", region).map((element) => {
        const name = element.href ?? element.closest("[id]").id + element.tagName;
        seen.set(name, (seen.get(name) ?? 0) + 1);
        return [`${seen.get(name)} ${name}`, element];
      });
    };
    const before = stops();
    const place = before.findIndex(([, element]) => element === document.activeElement);
    return () => {
      if (place < 0 && document.activeElement !== region) return;
      const after = new Map(stops());
      for (const [name] of before.slice(0, place + 1).reverse()) {
        after.get(name)?.focus({ preventScroll: true });
        if (region.contains(document.activeElement)) return;
      }
      region.tabIndex = -1;
      region.focus({ preventScroll: true });
    };
  }

  // Replaces a region with its new version. Keeps what the reader has opened, scrolled or focused.
  function replaceRegion(region, fresh) {
    for (const old of all("details[id]", region)) {
      fresh.querySelector(`#${old.id}`)?.toggleAttribute("open", old.open);
    }
    const scrollers = ".lj-table, pre";
    const offsets = all(scrollers, region).map((box) => [box.scrollLeft, box.scrollTop]);
    const restoreFocus = rememberFocus(region);
    region.replaceChildren(...fresh.childNodes);
    all(scrollers, region).forEach((box, place) => offsets[place] && box.scrollTo(...offsets[place]));
    restoreFocus();
  }

  async function refresh() {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    // A redirect leads to the login page, or away from a row that was pruned.
    if (!response.ok || response.redirected) throw new Error(`Status ${response.status}`);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const region of all("[data-region]")) replaceRegion(region, page.getElementById(region.id));
  }

  async function keepFresh() {
    const stale = document.getElementById("lj-stale");
    let spent = 0;
    for (let live; (live = document.querySelector("[data-live]")); ) {
      // Refresh less often when the server is slow.
      const pause = Math.max(live.dataset.live * 1000, 4 * spent);
      await new Promise((resolve) => setTimeout(resolve, pause));
      if (isBeingRead()) continue;
      const began = performance.now();
      stale.hidden = await refresh().then(() => true, () => false);
      spent = performance.now() - began;
    }
  }

  function showTicks() {
    const none = !document.querySelector(".lj input[name=id]:checked");
    for (const button of all("[data-needs-ticks]")) button.disabled = none;
  }

  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-tick-all]")) {
      for (const box of all("input[name=id]", target.form)) box.checked = target.checked;
    }
    if (target.matches("[data-tick-all], .lj input[name=id]")) {
      history.replaceState({ ticked: all("input[name=id]:checked").map((box) => box.value) }, "");
    }
    showTicks();
  });

  document.addEventListener("submit", ({ target }) => {
    if (target.matches("[data-once]")) target.querySelector("button").disabled = true;
  });

  addEventListener("pageshow", () => {
    for (const button of all("[data-once] button")) button.disabled = false;
    // After Back or a reload, tick the same rows again, wherever they now stand in the list.
    const ticked = history.state?.ticked ?? [];
    for (const box of all(".lj input[name=id]")) box.checked ||= ticked.includes(box.value);
    showTicks();
  });

  keepFresh();
})();
