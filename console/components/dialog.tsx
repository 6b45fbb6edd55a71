import type { ComponentChildren, JSX } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { useAction } from '../use-data';
import { followOutcome } from './outcomes';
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
  const [action, id, isConfirmed] = [useAction(), useId(), useRef(false)];
  const unanswered = useRef<{ what: string; work: Promise<unknown> }>(undefined);
  useLayoutEffect(
    () => () => {
      if (unanswered.current) followOutcome(unanswered.current.what, unanswered.current.work);
    },
    [],
  );
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    // Not on a button or in a field, where a second Enter would confirm what nobody has read.
    dialog.current?.querySelector('h2')?.focus();
    // The button that opened it goes once the decision shows, so the keyboard goes on from its card.
    const card = opener?.closest<HTMLElement>('.card, main');
    return () => (isConfirmed.current ? card : opener)?.focus({ preventScroll: true });
  }, [dialog, isConfirmed]);
  function submit(event: Event): void {
    event.preventDefault();
    if (objection || action.isBusy) return;
    void action.run(async () => {
      const work = onConfirm(reason.current?.value.trim() || undefined);
      unanswered.current = { what: title.replace(/\?$/, ''), work };
      await work.finally(() => {
        unanswered.current = undefined;
      });
      isConfirmed.current = true;
      dialog.current?.close();
    });
  }
  return (
    <dialog ref={dialog} onClose={onClose} aria-labelledby={id}>
      <form onSubmit={submit}>
        <h2 id={id} tabIndex={-1}>
          {title}
        </h2>
        {children}
        {takesReason && (
          <label>
            Reason, for the audit trail (optional)
            <input ref={reason} maxLength={300} />
          </label>
        )}
        <div class="dialog-end">
          {objection && !action.isBusy && <Notice tone="warn">{objection}</Notice>}
          {action.isBusy && <Notice tone="busy">It has been sent. Going back does not stop it.</Notice>}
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
        </div>
      </form>
    </dialog>
  );
}
