import type { KubeReader, ListOptions, Metadata } from '../kube';

const NAME = '[a-z0-9][a-z0-9-]*';
/** How a namespace is written in a message, a path, a command, YAML or JSON. Alone, its name may be a plain word. */
const MENTIONS = [
  new RegExp(`\\bin (?:the namespace )?(${NAME}(?:, ${NAME})*)`, 'g'),
  new RegExp(`(?<![\\w./-])(${NAME})/`, 'g'),
  new RegExp(`(?: -n |namespace"?: ?"?|serviceaccount:)(${NAME})`, 'g'),
  new RegExp(`\\.(${NAME})\\.svc\\b`, 'g'),
];

/** The words of a text that stand where a namespace would. */
export const possibleNamespacesIn = (text: string): string[] =>
  MENTIONS.flatMap((form) => [...text.matchAll(form)].flatMap(([, names = '']) => names.split(', ')));

/** A reader that adds to `seen` each namespace which it is asked about, or returns an object from. */
export function notingNamespaces<R extends KubeReader>(kube: R, seen: Set<string | undefined>): R {
  async function* noting<T>(
    items: AsyncIterable<T>,
    options: ListOptions | undefined,
    metadataOf: (item: T) => Metadata,
  ): AsyncGenerator<T> {
    seen.add(options?.namespace);
    for await (const item of items) {
      seen.add(metadataOf(item).namespace);
      yield item;
    }
  }
  const reads: Pick<KubeReader, 'get' | 'list' | 'stream' | 'listMetadata'> = {
    get(ref) {
      seen.add(ref.namespace);
      return kube.get(ref);
    },
    async list(kind, options) {
      seen.add(options?.namespace);
      const items = await kube.list(kind, options);
      for (const { metadata } of items) seen.add(metadata.namespace);
      return items;
    },
    stream: (kind, options) => noting(kube.stream(kind, options), options, ({ metadata }) => metadata),
    listMetadata: (kind, options) => noting(kube.listMetadata(kind, options), options, (metadata) => metadata),
  };
  return { ...kube, ...reads };
}
