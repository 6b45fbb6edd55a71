import { useEffect, useState } from 'preact/hooks';
import { type Query, withQuery } from './api';
import { saveScroll } from './scroll';

export function navigate(url: string, how: 'pushState' | 'replaceState' = 'pushState'): void {
  if (how === 'pushState') saveScroll();
  history[how](null, '', url);
  window.dispatchEvent(new PopStateEvent('popstate'));
}

/** Filters live in the URL, so that a view can be reloaded and shared. */
export const queryNow = (): Partial<Record<string, string>> => Object.fromEntries(new URLSearchParams(location.search));

export const setQuery = (changes: Query): void =>
  navigate(withQuery(location.pathname, { ...queryNow(), ...changes }), 'replaceState');

export const faultUrl = (fingerprint: string, cluster?: string): string =>
  withQuery(`/faults/${fingerprint}`, { cluster });
export const incidentUrl = ({ id, cluster }: { id: string; cluster?: string }): string =>
  faultUrl(id.slice(0, 12), cluster);
export const clusterUrl = (name: string): string => `/clusters/${encodeURIComponent(name)}`;

function followLink(event: MouseEvent): void {
  const link = (event.target as Element).closest('a');
  const isPlain = !(event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
  if (
    !link ||
    !isPlain ||
    link.target ||
    link.origin !== location.origin ||
    link.hash ||
    link.pathname.startsWith('/v1/')
  )
    return;
  event.preventDefault();
  navigate(link.href);
}

/** Draws the page again when its URL changes, and keeps links within it from loading it anew. */
export function useLocation(): void {
  const [, setUrl] = useState(location.href);
  useEffect(() => {
    const ended = new AbortController();
    window.addEventListener('popstate', () => setUrl(location.href), { signal: ended.signal });
    document.addEventListener('click', followLink, { signal: ended.signal });
    return () => ended.abort();
  }, []);
}
