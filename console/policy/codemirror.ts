// Only a dynamic import may load this file, so that CodeMirror stays out of every other page.
import { yaml } from '@codemirror/lang-yaml';
import { HighlightStyle, syntaxHighlighting } from '@codemirror/language';
import { type Diagnostic, lintGutter, setDiagnostics } from '@codemirror/lint';
import { tags } from '@lezer/highlight';
import { basicSetup, EditorView } from 'codemirror';
import type { Mistake } from '../../shared/util/yaml-settings';

export interface TextEditor {
  setText(text: string): void;
  mark(mistakes: Mistake[]): void;
  goTo(line: number): void;
  destroy(): void;
}

const tint = (colour: string, percent: number): string => `color-mix(in srgb, var(${colour}) ${percent}%, transparent)`;
const RAISED = { background: 'var(--card)', color: 'var(--text)', border: '1px solid var(--edge)' };

/** The colours are the console's own variables, so the editor follows its theme. */
const THEME = EditorView.theme({
  '&': { height: '100%', color: 'var(--text)' },
  '&.cm-focused': { outline: 'none' },
  '.cm-scroller': { font: 'inherit' },
  '.cm-cursor, .cm-dropCursor': { borderLeftColor: 'var(--text)' },
  '.cm-gutters': { background: 'var(--card)', color: 'var(--muted)', borderColor: 'var(--line)' },
  '.cm-activeLine, .cm-activeLineGutter': { background: 'none' },
  '&.cm-focused .cm-activeLine, &.cm-focused .cm-activeLineGutter': { background: tint('--edge', 15) },
  '.cm-selectionBackground, &.cm-focused > .cm-scroller > .cm-selectionLayer .cm-selectionBackground': {
    background: tint('--busy', 25),
  },
  '.cm-selectionMatch, .cm-searchMatch': { background: tint('--amber', 25) },
  // The library draws these two with data: images, which the content security policy refuses.
  '.cm-lintRange-error': { background: tint('--red', 12), textDecoration: 'underline wavy var(--bad)' },
  '.cm-lint-marker-error': { content: 'normal', background: 'var(--red)', borderRadius: '50%', scale: '0.7' },
  '.cm-panels, .cm-tooltip, .cm-button, .cm-textfield, .cm-foldPlaceholder': RAISED,
  '.cm-button, .cm-textfield, .cm-panel.cm-search label': { fontSize: '12px' },
  '.cm-panel.cm-search [name=close]': { color: 'inherit' },
});

const COLOURS = HighlightStyle.define([
  { tag: tags.propertyName, color: 'var(--busy)' },
  { tag: tags.string, color: 'var(--good)' },
  { tag: tags.comment, color: 'var(--muted)' },
]);

/** If Chrome replaces a selection itself, it tries to keep its colours as inline styles, which are refused too. */
const TYPING_OVER_A_SELECTION = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== 'insertText' || data === null || view.state.selection.main.empty) return false;
    view.dispatch(view.state.replaceSelection(data), { userEvent: 'input.type', scrollIntoView: true });
    return true;
  },
});

/** Tab is left alone, so that it moves on to the buttons as it does anywhere else. */
export function createEditor(host: HTMLElement, label: string, onChange: (text: string) => void): TextEditor {
  let isTyped = true;
  const view = new EditorView({
    // In a page, CodeMirror adds a style element, which the content security policy refuses. In a shadow root it needs none.
    parent: host.attachShadow({ mode: 'open' }),
    extensions: [
      basicSetup,
      yaml(),
      lintGutter(),
      THEME,
      TYPING_OVER_A_SELECTION,
      syntaxHighlighting(COLOURS),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ 'aria-label': label, tabindex: '0' }),
      EditorView.updateListener.of(({ docChanged, state }) => docChanged && isTyped && onChange(state.doc.toString())),
    ],
  });
  const lineAt = (number: number): { from: number; to: number; text: string } =>
    view.state.doc.line(Math.min(number, view.state.doc.lines));
  function diagnosticOf({ line, message }: Mistake): Diagnostic[] {
    if (!line) return [];
    const { to, text } = lineAt(line);
    return [{ from: to - text.trimStart().length, to, severity: 'error', message }];
  }
  return {
    setText(text) {
      if (text === view.state.doc.toString()) return;
      isTyped = false;
      view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert: text } });
      isTyped = true;
    },
    mark: (mistakes) => view.dispatch(setDiagnostics(view.state, mistakes.flatMap(diagnosticOf))),
    goTo(line) {
      view.dispatch({ selection: { anchor: lineAt(line).to }, scrollIntoView: true });
      view.focus();
    },
    destroy: () => view.destroy(),
  };
}
