import type { ComponentChildren, JSX } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { useAction } from '../use-data';
import { Notice } from './states';

interface Props {
  title: string;
  /** The words on its button. */
  confirm: string;
  isDangerous?: boolean;
  /** Why it cannot be confirmed, if it cannot. */
  objection?: string | false;
  takesReason?: boolean;
  onConfirm(reason: string | undefined): Promise<unknown>;
  onClose(): void;
  children: ComponentChildren;
}

/** Asks before a write. It stays open, with the answer, if the back end refuses. */
export function Confirmation({
  title,
  confirm,
  isDangerous,
  objection,
  takesReason,
  onConfirm,
  onClose,
  children,
}: Props): JSX.Element {
  const [dialog, reason] = [useRef<HTMLDialogElement>(null), useRef<HTMLInputElement>(null)];
  const [action, id] = [useAction(), useId()];
  useLayoutEffect(() => dialog.current?.showModal(), [dialog]);
  function submit(event: Event): void {
    event.preventDefault();
    if (objection || action.isBusy) return;
    void action.run(() => onConfirm(reason.current?.value.trim() || undefined).then(() => dialog.current?.close()));
  }
  return (
    <dialog ref={dialog} onClose={onClose} aria-labelledby={id}>
      <form onSubmit={submit}>
        <h2 id={id}>{title}</h2>
        {children}
        {takesReason && (
          <label>
            Reason, for the audit trail (optional)
            <input ref={reason} maxLength={300} />
          </label>
        )}
        {objection && <Notice tone="warn">{objection}</Notice>}
        {action.error && <Notice tone="bad">{action.error}</Notice>}
        <div class="buttons">
          <button type="button" onClick={() => dialog.current?.close()}>
            Go back
          </button>
          <button
            type="submit"
            class={isDangerous ? 'danger' : 'primary'}
            disabled={Boolean(objection) || action.isBusy}
          >
            {confirm}
          </button>
        </div>
      </form>
    </dialog>
  );
}
