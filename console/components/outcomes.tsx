import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Tone } from '../words';
import { Notice } from './states';

const GOOD_NEWS_MS = 15_000;

interface Outcome {
  work: Promise<unknown>;
  tone: Tone;
  text: string;
}

const outcomes = new EventTarget();
const announce = (detail: Outcome): unknown => outcomes.dispatchEvent(new CustomEvent('outcome', { detail }));

/** Closing a dialog does not take back what it has sent. This says so, and then says what came of it, on whichever page is open. */
export function followOutcome(what: string, work: Promise<unknown>): void {
  announce({ work, tone: 'busy', text: `"${what}" was sent already, and waits for its answer.` });
  work.then(
    () => announce({ work, tone: 'good', text: `"${what}" was accepted.` }),
    ({ message }: Error) => announce({ work, tone: 'bad', text: `"${what}" failed. ${message}` }),
  );
}

export function Outcomes(): JSX.Element {
  const [shown, setShown] = useState<Outcome[]>([]);
  const dismiss = (outcome: Outcome): void => setShown((all) => all.filter((each) => each !== outcome));
  useEffect(() => {
    function show(event: Event): void {
      const outcome = (event as CustomEvent<Outcome>).detail;
      setShown((all) => [...all.filter(({ work }) => work !== outcome.work), outcome]);
      if (outcome.tone === 'good') setTimeout(() => dismiss(outcome), GOOD_NEWS_MS);
    }
    outcomes.addEventListener('outcome', show);
    return () => outcomes.removeEventListener('outcome', show);
  }, []);
  return (
    <div class="outcomes">
      {shown.map((outcome) => (
        <Notice
          key={outcome.text}
          tone={outcome.tone}
          action={
            <button type="button" class="plain" onClick={() => dismiss(outcome)}>
              Dismiss
            </button>
          }
        >
          {outcome.text}
        </Notice>
      ))}
    </div>
  );
}
