import pMap from 'p-map';
import { Doubt } from '../../editor/certain/doubt';
import { isWorthReading, Repository } from '../../editor/certain/repository';
import type { Forge, ListedFile } from '../forge';
import type { Turn } from './turn';

const MIB = 1024 * 1024;
/** Files with the same content count once. GitHub gives no file of more than 1 MiB. */
const MOST = { files: 3000, bytes: 16 * MIB, bytesInOne: MIB };
/** A turn reads no more, so that it ends within a function's time. The next turn goes on from there. */
const READS_IN_A_TURN = 400;
const READS_AT_ONCE = 10;

/** What has been read of a repository's last commit. It is only ever in memory. */
interface Reading {
  commit: string;
  files?: ListedFile[];
  /** By the id of their content, so that a new commit costs only the files that it changed. */
  texts: Map<string, string | undefined>;
  repository?: Repository;
}

export interface Snapshot {
  repository: Repository;
  modeOf(path: string): string | undefined;
}

const readings = new WeakMap<Forge, Reading>();

/** A link or a submodule has another mode. It is never read, and so never edited. */
const isRead = ({ path, mode, size = 0 }: ListedFile): boolean =>
  mode.startsWith('100') && size <= MOST.bytesInOne && isWorthReading(path);

async function readingOf(forge: Forge, commit: string): Promise<Reading> {
  const last = readings.get(forge);
  if (last?.commit === commit) return last;
  const files = await forge.list(commit);
  const ids = new Set(files?.map(({ id }) => id));
  const reading = { commit, files, texts: new Map([...(last?.texts ?? [])].filter(([id]) => ids.has(id))) };
  readings.set(forge, reading);
  return reading;
}

/** The manifests and charts of one commit. Nothing if there is more to read in another turn. */
export async function readRepository(
  { forge, destination }: Turn,
  commit: string,
): Promise<Snapshot | Doubt | undefined> {
  const reading = await readingOf(forge, commit);
  const { files, texts } = reading;
  const needed = [...new Map(files?.filter(isRead).map((file) => [file.id, file])).values()];
  const bytes = needed.reduce((sum, { id, size }) => sum + (size ?? texts.get(id)?.length ?? 0), 0);
  if (!files || needed.length > MOST.files || bytes > MOST.bytes) return new Doubt('too-large');

  const missing = needed.filter(({ id }) => !texts.has(id));
  async function read({ id, path }: ListedFile): Promise<void> {
    const text = (await forge.read(path, commit))?.text;
    texts.set(id, text && (text.length > MOST.bytesInOne || text.includes('\0')) ? undefined : text);
  }
  await pMap(missing.slice(0, READS_IN_A_TURN), read, { concurrency: READS_AT_ONCE });
  if (missing.length > READS_IN_A_TURN) return undefined;
  reading.repository ??= new Repository(
    new Map(files.map((file) => [file.path, isRead(file) ? texts.get(file.id) : undefined])),
    destination.repository,
  );
  return { repository: reading.repository, modeOf: (path) => files.find((file) => file.path === path)?.mode };
}
