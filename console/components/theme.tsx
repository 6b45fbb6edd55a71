import type { JSX } from 'preact';
import { useState } from 'preact/hooks';

const KEY = 'fleetmend-theme';
const system = matchMedia('(prefers-color-scheme: dark)');
const systemTheme = (): string => (system.matches ? 'dark' : 'light');

/** The system's, unless the other has been chosen. */
export function applyTheme(): string {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? systemTheme();
  return document.documentElement.dataset.theme;
}

system.addEventListener('change', applyTheme);

export function ThemeButton(): JSX.Element {
  const [, setTheme] = useState('');
  const other = document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark';
  const label = `Switch to the ${other} theme`;
  function toggle(): void {
    if (other === systemTheme()) localStorage.removeItem(KEY);
    else localStorage.setItem(KEY, other);
    setTheme(applyTheme());
  }
  return (
    <button type="button" class="plain" onClick={toggle} aria-label={label} title={label}>
      <svg viewBox="0 0 16 16" class="icon" aria-hidden="true">
        <circle cx="8" cy="8" r="6.2" fill="none" stroke="currentColor" stroke-width="1.4" />
        <path d="M8 1.8a6.2 6.2 0 0 1 0 12.4z" fill="currentColor" />
      </svg>
    </button>
  );
}
