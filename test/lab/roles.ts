import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { createHandlers } from '../../functions/handlers';
import { onCleanup, ROOT } from './processes';

// Holds each handler's calls to the store against its role on AWS, so that every suite tests the roles too.

const { Resources } = parse(readFileSync(join(ROOT, 'infra/aws/roles.yml'), 'utf8'), { logLevel: 'silent' });
const TRYOUT_ROUTES = /^\/v1\/(?:slack|sinks\/[^/]+)\/test$/;

/** Each DynamoDB action that a role has, with the collection that it is for. */
function rightsOf(role) {
  const statements = Resources[`${role}Role`].Properties.Policies.flatMap((each) => each.PolicyDocument.Statement);
  return new Set(
    statements.flatMap(({ Action = [], Condition, Resource }) => {
      const ofIndex = String(Resource).endsWith('/index/due') ? ['the index of due work'] : [];
      const collections = Condition?.['ForAllValues:StringEquals']?.['dynamodb:LeadingKeys'] ?? ofIndex;
      return [Action].flat().flatMap((action) => collections.map((collection) => `${action} on ${collection}`));
    }),
  );
}

const ofEffects = (effects = []) =>
  effects.map(({ put, remove, count }) => [
    put ? 'PutItem' : remove ? 'DeleteItem' : 'UpdateItem',
    (put ?? remove ?? count).collection,
  ]);

/** What each method of the store asks of DynamoDB. */
const CALLS = {
  get: ({ collection }) => [['GetItem', collection]],
  getMany: (collection) => [['BatchGetItem', collection]],
  put: ({ collection }, _, effects) => [['PutItem', collection], ...ofEffects(effects)],
  remove: ({ collection }, _, effects) => [['DeleteItem', collection], ...ofEffects(effects)],
  list: (collection) => [['Query', collection]],
  due: () => [['Query', 'the index of due work']],
};

function storeOf(role, store, refused) {
  const rights = rightsOf(role);
  const checked =
    (method) =>
    (...args) => {
      for (const [action, collection] of CALLS[method](...args)) {
        const right = `dynamodb:${action} on ${collection}`;
        if (!rights.has(right)) refused.add(`${role}Role lacks ${right}`);
      }
      return store[method](...args);
    };
  return Object.fromEntries(Object.keys(CALLS).map((method) => [method, checked(method)]));
}

/** A test may replace any of the ports at any time, the store too. */
function portsOf(role, ports, refused) {
  const stores = new WeakMap();
  function store() {
    if (!stores.has(ports.store)) stores.set(ports.store, storeOf(role, ports.store, refused));
    return stores.get(ports.store);
  }
  return new Proxy(ports, { get: (_, name) => (name === 'store' ? store() : ports[name]) });
}

/** Returns a function that makes fresh handlers. A call that a role lacks goes through, and fails the suite at its end. */
export function handlersWithRoles(ports) {
  const refused = new Set();
  onCleanup(() => {
    if (refused.size > 0) throw new Error(`In infra/aws/roles.yml:\n${[...refused].join('\n')}`);
  });
  const roles = ['Ingest', 'Agent', 'Remediate', 'Notify', 'Api', 'Tryout', 'Slack', 'Sweep'];
  const held = Object.fromEntries(roles.map((role) => [role, portsOf(role, ports, refused)]));
  return () => {
    const made = {};
    const as =
      (role, name) =>
      (...args) => {
        made[role] ??= createHandlers(held[role]);
        return made[role][name](...args);
      };
    return {
      ...{ ingest: as('Ingest', 'ingest'), agent: as('Agent', 'agent'), notify: as('Notify', 'notify') },
      ...{ remediate: as('Remediate', 'remediate'), recheck: as('Remediate', 'recheck') },
      ...{ slack: as('Slack', 'slack'), sweep: as('Sweep', 'sweep') },
      api: (event, context) => as(TRYOUT_ROUTES.test(event.rawPath) ? 'Tryout' : 'Api', 'api')(event, context),
    };
  };
}
