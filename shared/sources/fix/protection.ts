import { statSync } from 'node:fs';
import { basename, dirname, join, relative, sep } from 'node:path';
import { PROTECTIONS, whyNeverEdited } from '../../editor/protected-files';
import { foldersAbove, isInside } from '../repository';
import { isChart, kustomizationIn } from '../walk';
import { listAt, orNothing, readWritten, textAt } from '../written';
import type { Checkout } from './checkout';

/** Each ends the sentence "The file is left as it is, because". */
export const WHY_LEFT = {
  ...PROTECTIONS,
  outside: 'it is outside the checkout',
  'not-utf8': 'it is not UTF-8 text',
  'read-only': 'it is read-only',
};

const WRITE_PERMISSIONS = 0o222;

export type WhyLeft = keyof typeof WHY_LEFT;

/** Helm and kustomize both keep the charts that they download in a folder called charts. */
function isDownloaded(chart: string, checkout: Checkout): boolean {
  const owner = dirname(dirname(chart));
  if (basename(dirname(chart)) !== 'charts' || !isChart(chart)) return false;
  if (!isChart(owner)) return /\brepo:/.test(checkout.textOf(kustomizationIn(owner) ?? owner) ?? '');
  const listed = ['Chart.yaml', 'requirements.yaml']
    .flatMap((name) => orNothing(() => readWritten(join(owner, name), checkout.repository)))
    .flatMap(({ value }) => listAt(value, 'dependencies'))
    .find((each) => textAt(each, 'name') === basename(chart));
  return !listed || !/^(?:file:|$)/.test(textAt(listed, 'repository') ?? '');
}

/** From the top of the checkout, as Git names it. */
export function pathInCheckout(file: string, { tops }: Checkout): string | undefined {
  const top = tops.find((each) => isInside(each, file));
  return top && relative(top, file).replaceAll(sep, '/');
}

/** Why a file may not be written, if it may not. `file` is a real path, so a link that leaves the checkout is outside it. */
export function whyLeft(file: string, checkout: Checkout): WhyLeft | undefined {
  const path = pathInCheckout(file, checkout);
  if (path === undefined) return 'outside';
  const text = checkout.textOf(file);
  const why = whyNeverEdited(path, text ?? '');
  if (why) return why;
  if (foldersAbove(dirname(file)).some((folder) => isDownloaded(folder, checkout))) return 'vendored';
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) return undefined;
  if (text === undefined) return 'not-utf8';
  return stats.mode & WRITE_PERMISSIONS ? undefined : 'read-only';
}
