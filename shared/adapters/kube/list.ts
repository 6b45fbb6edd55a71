import type { IncomingMessage } from 'node:http';
import { MAX_OBJECT_SIZE } from '../../engine/kube/read-limits';
import { inMiB, MIB } from '../../util/sizes';
import { errorOfNetwork, KubeError } from './errors';
import { type Call, type Connection, type ListPage, openAnswer, parseAnswer, parseJson, readUpTo } from './http';
import { type Identity, identityOf, ListSplitter } from './split-json';

const FIRST_PAGE = 100;
const LARGEST_PAGE = 1000;
/** So few items that a server can send them in time, however large they are. */
const SMALL_PAGE = 10;
/** Each page is sized, from the one before, to be about this large. */
const PAGE_SIZE = MIB / 2;
/** A page up to this size is parsed in one go, which is fastest. A larger one is read item by item. */
const WHOLE_PAGE_SIZE = 2 * MIB;
/** Some 5 GiB, which is more than a cluster holds of one kind. It ends a list whose pages never do. */
const MAX_PAGES = 10_000;
/** The API server's own limit for a request. */
const PAGE_DEADLINE_MS = 60_000;
/** How long a server may stay silent once it has failed to answer in the usual time. */
const PATIENT_TIMEOUT_MS = 20_000;

/** Some of a list's items, or an item that is too large to read, or the version that the list was read at. */
export type ListPart<T> = { items: T[] } | { tooLarge: Identity | undefined } | { version: string };

interface PageEnd {
  metadata: ListPage<unknown>['metadata'];
  size: number;
}

type Beginning = { response: IncomingMessage; text: string; isWhole: boolean };

async function beginPage(connection: Connection, request: Call, limit: number, next?: string): Promise<Beginning> {
  const query = { ...request.query, limit, continue: next };
  const response = await openAnswer(connection, { ...request, query }, PAGE_DEADLINE_MS);
  return { response, ...(await readUpTo(response, WHOLE_PAGE_SIZE, connection)) };
}

async function* itemByItem<T>({ response, text }: Beginning, path: string): AsyncGenerator<ListPart<T>, PageEnd> {
  const splitter = new ListSplitter();
  let size = 0;
  function* partsIn(chunk: string): Generator<ListPart<T>> {
    size += chunk.length;
    for (const piece of splitter.split(chunk))
      yield piece.isWhole ? { items: [parseJson<T>(piece.text)] } : { tooLarge: identityOf(piece) };
    if (!splitter.rest.isWhole)
      throw new KubeError(413, `The answer to GET ${path} has over ${inMiB(MAX_OBJECT_SIZE)} besides its items.`);
  }
  yield* partsIn(text);
  for await (const chunk of response) yield* partsIn(chunk);
  return { metadata: parseAnswer<ListPage<T>>(splitter.rest.text).metadata, size };
}

async function* readPage<T>(beginning: Beginning, path: string, server: string): AsyncGenerator<ListPart<T>, PageEnd> {
  if (beginning.isWhole) {
    const { metadata, items, rows } = parseAnswer<ListPage<T>>(beginning.text);
    yield { items: items ?? rows ?? [] };
    return { metadata, size: beginning.text.length };
  }
  try {
    return yield* itemByItem(beginning, path);
  } catch (error) {
    throw errorOfNetwork(error, server);
  } finally {
    beginning.response.destroy();
  }
}

/** Reads a list of any length, holding a few MiB of it at a time, even from a server that ignores `limit`. */
export async function* readList<T>(
  connection: Connection,
  request: Call,
  firstLimit = FIRST_PAGE,
): AsyncGenerator<ListPart<T>> {
  let [limit, { timeoutMs }] = [firstLimit, request];
  let next: string | undefined;

  /** A server cannot finish a page of many large items in time. None has been passed on yet, so fewer are asked for. */
  async function begin(): Promise<Beginning> {
    if (limit > SMALL_PAGE) {
      try {
        const beginning = await beginPage(connection, { ...request, timeoutMs }, limit, next);
        if (beginning.isWhole) return beginning;
        beginning.response.destroy();
      } catch (error) {
        if (!(error instanceof KubeError && error.cause === 'ETIMEDOUT')) throw error;
      }
      limit = SMALL_PAGE;
      timeoutMs = Math.max(timeoutMs ?? 0, PATIENT_TIMEOUT_MS);
    }
    return beginPage(connection, { ...request, timeoutMs }, limit, next);
  }

  for (let page = 0; page < MAX_PAGES; page++) {
    const { metadata, size } = yield* readPage<T>(await begin(), request.path, connection.server);
    yield { version: metadata.resourceVersion };
    next = metadata.continue;
    if (!next) return;
    limit = Math.min(LARGEST_PAGE, limit * 10, Math.ceil((limit * PAGE_SIZE) / size));
  }
  throw new KubeError(413, `The list at ${request.path} has more than ${MAX_PAGES} pages, which is the limit.`);
}
