import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { navigate, queryNow, setQuery } from '../location';

const TYPING_PAUSE_MS = 250;

export function Filters({ children }: { children: ComponentChildren }): JSX.Element {
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => {
    function focusOnSlash(event: KeyboardEvent): void {
      if (event.key !== '/' || (event.target as Element).closest('input, textarea, select, dialog')) return;
      event.preventDefault();
      form.current?.querySelector('input')?.focus();
    }
    document.addEventListener('keydown', focusOnSlash);
    return () => document.removeEventListener('keydown', focusOnSlash);
  }, []);
  return (
    <form class="filters" aria-label="Filters" ref={form} onSubmit={(event) => event.preventDefault()}>
      {children}
      {location.search && (
        <button type="button" class="plain" onClick={() => navigate(location.pathname)}>
          Clear
        </button>
      )}
    </form>
  );
}

/** `name` is its key in the URL. */
export function TextFilter({
  name,
  label,
  hint,
  maxLength = 100,
}: {
  name: string;
  label: string;
  hint?: string;
  maxLength?: number;
}): JSX.Element {
  const [typed, setTyped] = useState<string>();
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => {
      setQuery({ [name]: typed, rows: undefined });
      setTyped(undefined);
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [name, typed]);
  return (
    <label class={hint ? 'wide' : undefined}>
      {label}
      <input
        type="search"
        value={typed ?? queryNow()[name] ?? ''}
        placeholder={hint}
        maxLength={maxLength}
        autocapitalize="off"
        spellcheck={false}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
      />
    </label>
  );
}

/** `options` maps values to labels. The value '' is the default. */
export function ChoiceFilter({
  name,
  label,
  options,
}: {
  name: string;
  label: string;
  options: Record<string, string | undefined>;
}): JSX.Element {
  const value = queryNow()[name] ?? '';
  return (
    <label>
      {label}
      <select
        value={value}
        onChange={({ currentTarget }) => setQuery({ [name]: currentTarget.value, rows: undefined })}
      >
        {Object.entries({ ...options, [value]: options[value] ?? value }).map(([each, text]) => (
          <option key={each} value={each}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

/** The values of the filters that are set, with no stray spaces. */
export const filtersNow = (): Partial<Record<string, string>> =>
  Object.fromEntries(Object.entries(queryNow()).map(([name, value]) => [name, value?.trim() || undefined]));
