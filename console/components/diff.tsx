import type { JSX } from 'preact';

const KINDS: Partial<Record<string, string>> = { '+': 'added', '-': 'removed', '@': 'place' };

/** Colours a unified diff. Each line keeps its sign, so the diff can be read without colour, and copied as it is. */
export function Diff({ text }: { text: string }): JSX.Element {
  const lines = text.replace(/\n$/, '').split('\n');
  // A removed line may begin with three dashes too, so the names of files are known by coming as a pair.
  const startsFile = (at: number): boolean =>
    Boolean(lines[at]?.startsWith('--- ') && lines[at + 1]?.startsWith('+++ '));
  return (
    <pre class="diff">
      {lines.map((line, at) => (
        <span key={at} class={startsFile(at) || startsFile(at - 1) ? 'file' : KINDS[line.charAt(0)]}>
          {`${line}\n`}
        </span>
      ))}
    </pre>
  );
}
