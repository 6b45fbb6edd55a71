import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Mistake } from '../../shared/util/yaml-settings';
import { Loading, Notice } from '../components/states';
import type { TextEditor } from './codemirror';
import { check } from './dry-run';

const TYPING_PAUSE_MS = 400;
const NONE: Mistake[] = [];

/** The mistakes in a text, once typing has paused. If the back end cannot be asked, the next dry run says so. */
function useMistakes(text: string | undefined): Mistake[] {
  const [mistakes, setMistakes] = useState(NONE);
  useEffect(() => {
    if (text === undefined) return setMistakes(NONE);
    let isCurrent = true;
    const timer = setTimeout(async () => {
      const checked = await check(text).catch(() => undefined);
      if (isCurrent) setMistakes(checked?.mistakes ?? NONE);
    }, TYPING_PAUSE_MS);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [text]);
  return mistakes;
}

interface Props {
  text: string;
  /** The policy in force is not checked again. */
  isDraft: boolean;
  onChange(text: string): void;
}

/** The policy's text, with its mistakes marked in it and listed under it. */
export function Editor({ text, isDraft, onChange }: Props): JSX.Element {
  const [host, latestOnChange] = [useRef<HTMLDivElement>(null), useRef(onChange)];
  latestOnChange.current = onChange;
  const [editor, setEditor] = useState<TextEditor>();
  const [hasFailed, setFailed] = useState(false);
  const mistakes = useMistakes(isDraft ? text : undefined);
  useEffect(() => {
    import('./codemirror').then(
      ({ createEditor }) =>
        host.current &&
        setEditor(createEditor(host.current, 'The policy, in YAML', (typed) => latestOnChange.current(typed))),
      () => setFailed(true),
    );
  }, []);
  useEffect(() => () => editor?.destroy(), [editor]);
  useLayoutEffect(() => editor?.setText(text), [editor, text]);
  useEffect(() => editor?.mark(mistakes), [editor, mistakes]);

  if (hasFailed)
    return (
      <Notice
        tone="bad"
        action={
          <button type="button" onClick={() => location.reload()}>
            Reload the page
          </button>
        }
      >
        The editor could not be loaded. The back end may be offline, or may have been upgraded. A draft is kept.
      </Notice>
    );
  return (
    <>
      <div class="editor" ref={host}>
        {!editor && <Loading />}
      </div>
      <ul class="mistakes" aria-label="Mistakes" aria-live="polite">
        {mistakes.map(({ line, message }) => (
          <li key={`${line} ${message}`}>
            {line && (
              <button type="button" onClick={() => editor?.goTo(line)}>
                Line {line}
              </button>
            )}{' '}
            <span>{message}</span>
          </li>
        ))}
      </ul>
    </>
  );
}
