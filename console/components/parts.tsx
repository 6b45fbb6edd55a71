import type { ComponentChildren, JSX, TargetedMouseEvent } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { HEALTH_WORDS, type Health, inLocalTime, relative, type Tone } from '../words';

type Children = { children?: ComponentChildren };

export const Brand = (): JSX.Element => (
  <span class="brand">
    <svg viewBox="0 0 32 32" aria-hidden="true">
      <rect width="32" height="32" rx="7" fill="#0f6e68" />
      <path d="M6 16h20M11 10l-2 12M17 10l-2 12M23 10l-2 12" stroke="#fff" stroke-width="2.4" stroke-linecap="round" />
    </svg>
    fleetmend
  </span>
);

export function PageHead({
  title,
  about,
  above,
  children,
}: { title: string; about?: ComponentChildren; above?: ComponentChildren } & Children): JSX.Element {
  useEffect(() => {
    document.title = `${title} · fleetmend`;
  }, [title]);
  return (
    <div class="page-head">
      <div>
        {above && <p class="above">{above}</p>}
        <h1>{title}</h1>
        {about && <p class="muted">{about}</p>}
      </div>
      <div class="buttons">{children}</div>
    </div>
  );
}

export const Card = ({
  title,
  aside,
  children,
}: { title?: string; aside?: ComponentChildren } & Children): JSX.Element => (
  <section class="card" aria-label={title} tabIndex={-1}>
    {title && (
      <div class="card-head">
        <h2>{title}</h2>
        {aside}
      </div>
    )}
    {children}
  </section>
);

export const Badge = ({ tone, children }: { tone: Tone } & Children): JSX.Element => (
  <span class={`badge ${tone}`}>{children}</span>
);

export const HealthBadge = ({ state }: { state: Health }): JSX.Element => (
  <Badge tone={HEALTH_WORDS[state][1]}>{HEALTH_WORDS[state][0]}</Badge>
);

export const Time = ({ at }: { at: string }): JSX.Element => (
  <time dateTime={at} title={new Date(at).toLocaleString(undefined, { timeZoneName: 'short' })}>
    {relative(at)}
  </time>
);

/** Names and values. One with no value is left out. */
export const Facts = ({ of }: { of: Record<string, ComponentChildren> }): JSX.Element => (
  <dl class="facts">
    {Object.entries(of).map(
      ([name, value]) =>
        value && (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ),
    )}
  </dl>
);

export const Bullets = ({ of }: { of: string[] }): JSX.Element => (
  <ul class="bullets">
    {of.map((text) => (
      <li key={text}>{inLocalTime(text)}</li>
    ))}
  </ul>
);

const PULL_REQUEST_WORDS: Partial<Record<string, string>> = {
  pending: 'not opened yet',
  refused: 'could not be opened',
};

/** The address comes from a forge, and only one for the web becomes a link. */
export function PullRequestLink({
  of: { state, url = '' },
}: {
  of: NonNullable<IncidentView['pullRequest']>;
}): JSX.Element {
  const text = `Pull request, ${PULL_REQUEST_WORDS[state] ?? state}`;
  return /^https?:\/\//.test(url) ? (
    <a href={url} target="_blank" rel="noreferrer">
      {text}
    </a>
  ) : (
    <span>{text}</span>
  );
}

export function Copyable({ text, what }: { text: string; what: string }): JSX.Element {
  const [copied, setCopied] = useState<{ text: string; label: string }>();
  async function copy({ currentTarget }: TargetedMouseEvent<HTMLButtonElement>): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setCopied({ text, label: 'Copied' });
    } catch {
      // Over plain HTTP a page has no clipboard.
      getSelection()?.selectAllChildren(currentTarget.nextElementSibling as Element);
      setCopied({ text, label: 'Selected: now copy it' });
    }
  }
  return (
    <div class="copyable">
      <button type="button" onClick={copy} aria-live="polite">
        {copied?.text === text ? copied.label : 'Copy'}
        <span class="unseen"> {what}</span>
      </button>
      <pre>{text}</pre>
    </div>
  );
}
