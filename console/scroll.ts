const SAVE_AFTER_MS = 150;

let saving: number | undefined;
/** Set while a page that is still loading is being brought back to where it was. */
let restoring: ResizeObserver | undefined;

/** How far down this entry of the history was scrolled. Nothing if the entry is new. */
export const savedScroll = (): number | undefined => history.state?.scrollY;

export function saveScroll(): void {
  if (!restoring) history.replaceState({ scrollY }, '');
}

function stopRestoring(): void {
  restoring?.disconnect();
  restoring = undefined;
}

/** The browser would do this itself, but too early: a page is short until its data has come. */
function restoreScroll(): void {
  clearTimeout(saving);
  stopRestoring();
  const top = savedScroll();
  if (top === undefined) return;
  restoring = new ResizeObserver(() => {
    window.scrollTo(0, top);
    if (!document.querySelector('.loading')) stopRestoring();
  });
  restoring.observe(document.body);
}

/** Makes Back, Forward and a reload return to the same place on a page. It returns a function that ends this. */
export function followScrolling(): () => void {
  history.scrollRestoration = 'manual';
  const ended = new AbortController();
  const options = { signal: ended.signal, passive: true };
  function saveSoon(): void {
    clearTimeout(saving);
    saving = window.setTimeout(saveScroll, SAVE_AFTER_MS);
  }
  window.addEventListener('scroll', saveSoon, options);
  window.addEventListener('popstate', restoreScroll, options);
  for (const event of ['wheel', 'touchstart', 'keydown']) window.addEventListener(event, stopRestoring, options);
  restoreScroll();
  return () => ended.abort();
}
