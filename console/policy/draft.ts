import { useState } from 'preact/hooks';

/** What a person is writing, and the version that was in force when they began. */
export interface Draft {
  text: string;
  replaces: number;
}

const KEY_PREFIX = 'fleetmend-policy-draft:';

/** Each person's draft is kept for as long as the tab is open: through a reload, a sign-out, and a visit to the provider. */
export function useDraft(person: string): [Draft | undefined, (draft: Draft | undefined) => void] {
  const key = KEY_PREFIX + person;
  const [draft, setDraft] = useState<Draft | undefined>(
    () => JSON.parse(sessionStorage.getItem(key) ?? 'null') ?? undefined,
  );
  function keep(next: Draft | undefined): void {
    setDraft(next);
    if (next) sessionStorage.setItem(key, JSON.stringify(next));
    else sessionStorage.removeItem(key);
  }
  return [draft, keep];
}

function askIfThereIsADraft(event: Event): void {
  if (Object.keys(sessionStorage).some((key) => key.startsWith(KEY_PREFIX))) event.preventDefault();
}

window.addEventListener('pageshow', () => window.addEventListener('beforeunload', askIfThereIsADraft));

/** For a sign-in, which comes back to this tab. */
export const leaveWithoutAsking = (): void => window.removeEventListener('beforeunload', askIfThereIsADraft);
