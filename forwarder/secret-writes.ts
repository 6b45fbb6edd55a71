import { hash } from 'node:crypto';
import type { V1ManagedFieldsEntry } from '@kubernetes/client-node';
import { LAST_APPLIED } from '../shared/findings/names';
import type { Origin } from '../shared/findings/schema';
import { jsonIn } from '../shared/util/text';
import { timeOf } from '../shared/util/time';
import { type Metadata, Tracked } from './tracked';

/** No pod reads one of these, and a cluster can have very many. */
const HELM_RELEASE_TYPE = 'helm.sh/release.v1';
const MAX_RELABELLED = 20;

/** A Secret as a row of a Table, which is the only form that gives its type without its data. */
export interface SecretRow {
  cells: [name: string, type: string, keys: number];
  object: { metadata: Metadata };
}

/** What is kept of a Secret. The digests never leave this process. */
interface LastWrite {
  version?: string;
  /** A digest of its labels, and of the annotations that say nothing of its values. */
  labels: number;
  /** A digest of all else that the metadata shows. */
  rest: number;
  /** When a manager that owns some of its data last wrote. */
  dataOwnerAt: number;
  /** When the last write that may have changed a value was seen. It is 0 if that was before the first list. */
  changedAt: number;
  relabelled?: { at: number; valuesAt: number };
}

/** Small enough to need no memory of its own. */
const digestOf = (value: unknown): number =>
  value === undefined ? 0 : Number.parseInt(hash('sha256', JSON.stringify(value)).slice(0, 7), 16);

/** Tools change annotations with such names when they change a value. */
const GOES_WITH_VALUES =
  /hash|checksum|digest|version|revision|rotat|renew|updated|sync|expir|not-after|generat|reflected/i;

/** The annotations that show a change of values, and the others. kubectl's own repeats the labels, so only its values count. */
function annotationsOf({ annotations = {} }: Metadata): { ofValues: unknown[]; others: unknown[] } {
  const { [LAST_APPLIED]: applied, ...rest } = annotations;
  const { data, stringData } = ((applied && jsonIn(applied)) || {}) as { data?: unknown; stringData?: unknown };
  const entries = Object.entries(rest);
  return {
    ofValues: [entries.filter(([name]) => GOES_WITH_VALUES.test(name)), data, stringData],
    others: entries.filter(([name]) => !GOES_WITH_VALUES.test(name)),
  };
}

const ownsData = ({ fieldsV1 = {} }: V1ManagedFieldsEntry): boolean =>
  'f:data' in fieldsV1 || 'f:stringData' in fieldsV1;

const newestOf = (entries: V1ManagedFieldsEntry[]): number => Math.max(0, ...entries.map(({ time }) => timeOf(time)));

/**
 * Tells a write that may have changed a Secret's values from one that changed only its labels or annotations. It sees only
 * metadata, so a write that changes a label and a value, and leaves no other sign, passes for the second kind.
 */
export class SecretWrites {
  /** Hears of each Secret whose values may have changed since the first list. */
  onChange?: (namespace: string, name: string) => void;
  readonly #secrets = new Tracked<LastWrite>(() => {});
  #lastChangeAt = 0;
  #isListed = false;

  constructor(private readonly now: () => number) {}

  readonly onList = (phase: 'begins' | 'ends'): void => {
    this.#secrets.onList(phase);
    this.#isListed ||= phase === 'ends';
  };

  note({ cells: [name, type, keyCount], object: { metadata } }: SecretRow, isDeleted: boolean): void {
    if (type === HELM_RELEASE_TYPE) return;
    const { namespace = '', managedFields = [], resourceVersion: version } = metadata;
    // Joining makes one flat string, which is smaller than what a template makes.
    const key = [namespace, name].join('/');
    if (isDeleted) {
      this.#secrets.end(key);
      this.onChange?.(namespace, name);
      return;
    }
    const before = this.#secrets.values.get(key);
    if (before && before.version === version) return void this.#secrets.keep(key, before);
    const annotations = annotationsOf(metadata);
    const write: LastWrite = {
      version,
      labels: digestOf([metadata.labels, annotations.others]),
      rest: digestOf([metadata.uid, keyCount, annotations.ofValues]),
      dataOwnerAt: newestOf(managedFields.filter(ownsData)),
      changedAt: before?.changedAt ?? 0,
    };
    this.#secrets.keep(key, write);
    const at = newestOf(managedFields);
    const isLabelsOnly = before && before.labels !== write.labels && before.rest === write.rest;
    // A manager that owns no data has changed no value, and must not make an earlier change of labels pass for one.
    const isByAnother = before?.relabelled && before.dataOwnerAt === write.dataOwnerAt && at > before.relabelled.at;
    if (isLabelsOnly || isByAnother)
      write.relabelled = { at, valuesAt: before.relabelled?.valuesAt ?? before.dataOwnerAt };
    else if (this.#isListed) {
      // Two changes in one millisecond must still be told apart.
      this.#lastChangeAt = Math.max(this.#lastChangeAt + 1, this.now());
      write.changedAt = this.#lastChangeAt;
      this.onChange?.(namespace, name);
    }
  }

  /** When one of these Secrets may last have got a new value. It is 0 if none has since the first list. */
  lastChangeAmong(namespace: string, names: string[]): number {
    return Math.max(0, ...names.map((name) => this.#secrets.values.get(`${namespace}/${name}`)?.changedAt ?? 0));
  }

  relabelledAmong(namespace: string, names: string[]): NonNullable<Origin['relabelled']> {
    return names
      .flatMap((name) => {
        const relabelled = this.#secrets.values.get(`${namespace}/${name}`)?.relabelled;
        return relabelled ? { name, ...relabelled } : [];
      })
      .slice(0, MAX_RELABELLED);
  }
}
