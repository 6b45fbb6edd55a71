import { setTimeout as sleep } from 'node:timers/promises';
import { accountOfUser } from '../../findings/names';
import { chunksOf } from '../../util/lists';
import { allEnded } from '../../util/promises';
import { some } from '../../util/text';
import { decodedValue } from '../clues/secrets';
import { Refusal } from '../errors';
import { describeRef, type Kube, pathOf, secretRef } from '../kube';
import { pullSecretsOf } from './kinds/attach-pull-secret';
import { type Check, describeRight } from './plan';

/** A check is retried for about five seconds, because authorisers answer from caches. */
const POLLS = 20;
const CHECKS_AT_ONCE = 10;

export function describeCheck(check: Check): string {
  switch (check.test) {
    case 'allowed':
      return `${check.account} may ${describeRight(check.right)}`;
    case 'acceptsType':
      return `${describeRef(check.ref)} accepts an update of type ${check.type}`;
    case 'firstSecretIsToken':
      return `the first secret of ${pathOf(check.account)} holds ca.crt and a token that authenticates`;
    case 'listsPullSecret':
      return `new pods of ${pathOf(check.account)} are given ${check.secret}`;
    case 'hasKeys':
      return `${describeRef(check.ref)} holds ${some(check.keys) || 'no keys, like its source'}`;
    case 'authenticates':
      return `the token in ${describeRef(check.ref)} authenticates as ${check.account}`;
    case 'exists':
      return `${describeRef(check.ref)} exists`;
  }
}

async function authenticates(kube: Kube, token: string, account: string, audience?: string): Promise<boolean> {
  return token !== '' && accountOfUser((await kube.userOf(token, audience)) ?? '') === account;
}

async function passes(check: Check, kube: Kube): Promise<boolean> {
  switch (check.test) {
    case 'allowed':
      return kube.allows(check.right, check.account);
    case 'acceptsType':
      await kube.patch(check.ref, [{ op: 'add', path: '/type', value: check.type }], { dryRun: true });
      return true;
    case 'firstSecretIsToken': {
      const name = (await kube.get(check.account))?.secrets?.[0]?.name;
      const secret = name ? await kube.get(secretRef(check.account.namespace, name)) : undefined;
      return (
        decodedValue(secret, 'ca.crt') !== '' &&
        authenticates(kube, decodedValue(secret, 'token'), pathOf(check.account))
      );
    }
    case 'listsPullSecret':
      return pullSecretsOf(await kube.get(check.account)).includes(check.secret);
    case 'hasKeys': {
      const secret = await kube.get(check.ref);
      return secret !== undefined && check.keys.every((key) => secret.data?.[key] !== undefined);
    }
    case 'authenticates':
      return authenticates(kube, decodedValue(await kube.get(check.ref), check.key), check.account, check.audience);
    case 'exists':
      return (await kube.get(check.ref)) !== undefined;
  }
}

export async function runChecks(checks: Check[], kube: Kube): Promise<void> {
  async function runCheck(check: Check): Promise<void> {
    for (let poll = 1; !(await passes(check, kube)); poll++) {
      if (poll === POLLS) throw new Refusal(`The check failed. It expected that ${describeCheck(check)}.`);
      await sleep(25 * poll);
    }
  }
  // Once one passes, the authoriser has caught up, and the rest seldom wait.
  for (const batch of [checks.slice(0, 1), ...chunksOf(checks.slice(1), CHECKS_AT_ONCE)])
    await allEnded(batch.map(runCheck));
}
