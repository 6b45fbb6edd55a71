import { TABLE, type Table } from '../../graph/table';
import { pathOf, type Ref } from '../kube';
import type { Outline, Product } from './outline';

/** Lists under keys. */
export class Index<T> {
  readonly #lists = new Map<string, T[]>();

  add(key: string, item: T): void {
    const list = this.#lists.get(key);
    if (list) list.push(item);
    else this.#lists.set(key, [item]);
  }

  get(key: string): T[] {
    return this.#lists.get(key) ?? [];
  }
}

/** Joined, because V8 would keep a template's pieces as well, and an inventory holds many of these keys. */
export const keyOf = (ref: Ref<string>): string => [ref.kind, pathOf(ref)].join(' ');

/** Where a manifest states no namespace, it could go in any. */
export const isPlaced = ({ manifest }: Outline): boolean => manifest?.isPlaced ?? true;

/** Outlines, indexed so that no check walks all of them for one answer. */
export class Inventory {
  readonly all: Outline[] = [];
  readonly #byRef = new Map<string, Outline>();
  readonly #byKind = new Index<Outline>();
  readonly #byName = new Index<Outline>();
  readonly #unplaced = new Map<string, Outline>();
  readonly #products = new Index<Product & { by: Outline }>();
  readonly #used = new Set<string>();

  /** `table` is the one that its outlines are made by. */
  constructor(readonly table: Table = TABLE) {}

  add(outline: Outline): void {
    const { ref, references, products = [] } = outline;
    this.all.push(outline);
    // A second manifest of one Secret is most likely a patch.
    const earlier = this.#byRef.get(keyOf(ref))?.secret;
    if (earlier && outline.secret)
      Object.assign(outline.secret, {
        type: outline.secret.type ?? earlier.type,
        keys: [...new Set([...earlier.keys, ...outline.secret.keys])],
      });
    this.#byRef.set(keyOf(ref), outline);
    this.#byKind.add(ref.kind, outline);
    this.#byKind.add(`${ref.kind} ${ref.namespace}`, outline);
    this.#byName.add(keyOf({ kind: ref.kind, name: ref.name }), outline);
    if (!isPlaced(outline)) this.#unplaced.set(`${ref.kind} ${ref.name}`, outline);
    for (const product of products) {
      this.#products.add(product.name, { ...product, by: outline });
      this.#byKind.add(`declared ${ref.namespace}`, {
        ...outline,
        ref: { ...ref, kind: 'Secret', name: product.name },
      });
    }
    for (const { to, use } of references)
      if (use !== 'self') this.#used.add(`${use === 'subject' ? 'bound ' : ''}${keyOf(to)}`);
  }

  /** In one namespace, or in all. */
  ofKind = (kind: string, namespace?: string): Outline[] => this.#byKind.get(namespace ? `${kind} ${namespace}` : kind);

  named = (kind: string, name: string): Outline[] => this.#byName.get(`${kind} ${name}`);

  /** What a reference from `user` would find. */
  find(ref: Ref<string>, user?: Outline): Outline | undefined {
    const exact = this.#byRef.get(keyOf(ref)) ?? this.#unplaced.get(`${ref.kind} ${ref.name}`);
    return (
      exact ??
      (user && !isPlaced(user) && user.ref.namespace === ref.namespace ? this.named(ref.kind, ref.name)[0] : undefined)
    );
  }

  /** Stand-ins for the Secrets that producers there will make. */
  declaredIn = (namespace: string | undefined): Outline[] => this.#byKind.get(`declared ${namespace}`);

  /** In any namespace. */
  hasProduct = (name: string): boolean => this.#products.get(name).length > 0;

  mirrorOf = (name: string): Outline | undefined =>
    this.#products.get(name).find(({ isMirrored }) => isMirrored)?.by ??
    this.named('Secret', name).find(({ secret }) => secret?.isOpen);

  productsNamed({ namespace, name }: Ref<string>, user: Outline): (Product & { by: Outline })[] {
    return this.#products
      .get(name)
      .filter(({ by }) => by.ref.namespace === namespace || !isPlaced(by) || !isPlaced(user));
  }

  /** Whether anything but a binding's subject names it. */
  isUsed = (ref: Ref<string>): boolean => this.#used.has(keyOf(ref));

  isBound = (ref: Ref<string>): boolean => this.#used.has(`bound ${keyOf(ref)}`);
}

export function inventoryOf(outlines: Outline[], table: Table): Inventory {
  const inventory = new Inventory(table);
  for (const outline of outlines) inventory.add(outline);
  return inventory;
}
