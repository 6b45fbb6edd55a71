import { registerLocal } from '../../shared/domain/fleet/registration';
import { workshop } from './workshop';

/** A workshop for tests of the store and the API alone. Its cluster, `lab`, is never reached. */
export async function offlineWorkshop(changes = {}) {
  const shop = workshop({
    connect() {
      throw new Error('nothing may be dialled');
    },
    ...changes,
  });
  const lab = { name: 'lab', server: 'https://lab.example', mode: 'enforce', labels: { env: 'dev' } };
  shop.tokens.set('lab', await registerLocal(shop.ports, lab));
  return shop;
}

/** Changes a stored row behind the back end's back, as another version would, and makes it due. */
export async function rewrite({ ports: { store, now } }, key, change) {
  const { value, version } = await store.get(key);
  change(value);
  await store.put({ ...key, value, due: key.collection === 'incidents' ? { remediate: now() } : {} }, version);
  return value;
}

export async function everyPage(shop, path) {
  const items = [];
  for (let page = { next: '' }; page.next !== undefined; items.push(...page.items))
    page = await shop.call('GET', `${path}${page.next && `&after=${encodeURIComponent(page.next)}`}`);
  return items;
}
