import { chmodSync, chownSync, lstatSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { diffOfFile } from '../../editor/diff';
import { messageOf } from '../../util/errors';
import { randomId } from '../../util/text';
import { foldersAbove, realPath } from '../repository';
import type { Checkout } from './checkout';
import { pathInCheckout } from './protection';

export const diffOfDrafts = (checkout: Checkout): string =>
  [...checkout.drafts]
    .map(([file, text]) =>
      diffOfFile(pathInCheckout(file, checkout) ?? file, checkout.originalOf(file), text, { withComments: true }),
    )
    .join('');

/** Whether a file is still what was read, or still absent, and no link has come to be on the way to it. */
function isAsRead(file: string, original: string | undefined): boolean {
  const folder = foldersAbove(dirname(file)).find((each) => lstatSync(each, { throwIfNoEntry: false }));
  const stats = lstatSync(file, { throwIfNoEntry: false });
  if (!folder || realPath(folder) !== folder) return false;
  return original === undefined ? !stats : Boolean(stats?.isFile()) && readFileSync(file).equals(Buffer.from(original));
}

/** Each draft is written beside its file first. Only when all are there does each take its file's place. */
export function writeDrafts(checkout: Checkout): void {
  const { show } = checkout.repository;
  const staged = new Map<string, string>();
  function requireAsRead(): void {
    const changed = [...checkout.drafts.keys()].find((file) => !isAsRead(file, checkout.originalOf(file)));
    if (changed)
      throw new Error(`${show(changed)} has changed since it was read, so nothing was written. Run this again.`);
  }
  try {
    requireAsRead();
    for (const [file, text] of checkout.drafts) {
      const temporary = join(dirname(file), `.${basename(file)}.${randomId()}`);
      const old = lstatSync(file, { throwIfNoEntry: false });
      try {
        mkdirSync(dirname(file), { recursive: true });
        staged.set(file, temporary);
        writeFileSync(temporary, text, { flag: 'wx', mode: old?.mode, flush: true });
        // Root, as in a container, would otherwise take the file from its owner.
        if (old && process.getuid?.() === 0) chownSync(temporary, old.uid, old.gid);
        if (old) chmodSync(temporary, old.mode);
      } catch (error) {
        throw new Error(`Cannot write ${show(file)}, so nothing was written: ${messageOf(error)}`);
      }
    }
    requireAsRead();
    for (const [file, temporary] of staged) renameSync(temporary, file);
  } finally {
    for (const temporary of staged.values()) rmSync(temporary, { force: true });
  }
}
