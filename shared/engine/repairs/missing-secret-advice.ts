import { PULL_TYPE } from '../../findings/names';
import { plain } from '../../util/text';
import { joined } from '../../util/words';
import { nameOrBlank } from '../clues/advice';
import { CLUSTER_ISSUER_RULE } from '../clues/cert-manager';
import { type ExpectedMaker, expectedMakerOf } from '../clues/expected-makers';
import type { Release } from '../clues/helm';
import { releaseThatInstalled } from '../clues/installed';
import { meantSecret } from '../clues/meant-secret';
import { mirrorOf } from '../clues/mirrors';
import { describeFields, usesNear, usesTo, written } from '../clues/needs';
import { howToCreateLogin } from '../clues/pull-secrets';
import { isByName, wantedBy } from '../clues/slips';
import { editsOfUsers } from '../edits/origin';
import type { Metadata, Ref } from '../kube';
import { isOwn } from '../steps/step';
import { describeSameName } from './missing-secret-causes';
import { fixFor } from './missing-secret-keys';
import type { Diagnosis, Inspection } from './repair';
import { offerStandIn, type StandIn } from './stand-in-secret';

const ABOUT_SOURCES = 'fleetmend never invents a value, but policy can say where one comes from, under secretSources.';
const ONLY_IN_PODS =
  "Pods name it, but no workload's template does. If you have corrected a StatefulSet, delete its stuck pod, which it does not replace by itself. Otherwise something adds the name to each new pod.";

function deletedFrom({ name, namespace }: Release): ExpectedMaker {
  const owner = `Helm release ${plain(name)}`;
  const release = `${nameOrBlank(name, 'RELEASE')} -n ${nameOrBlank(namespace, 'NAMESPACE')}`;
  return {
    owner,
    state: `The ${owner} installed it, so it has been deleted since.`,
    advice: `Upgrade the release again with the same values, and Helm makes it again. If the chart generates a password, that gives a new one. "helm get all ${release}" shows the Secret as it was installed.`,
  };
}

/** `summary` goes after the sentence that says that the Secret does not exist. With `standIn`, there is a plan too. */
type Advice = Partial<Pick<Diagnosis, 'summary' | 'owner' | 'fix'>> & Pick<Diagnosis, 'advice'> & { standIn?: StandIn };

const fromMaker = ({ owner, state, advice }: ExpectedMaker): Advice => ({ owner, summary: state, advice });

/** What the cluster shows about a missing Secret that fleetmend has no source for. The surest clue is given. */
export async function adviceOnMissing(
  ref: Ref<'Secret'>,
  inspection: Inspection,
  sameNamed: Metadata[],
  isPull: boolean,
): Promise<Advice> {
  const { kube, evidence } = inspection;
  const maker = await expectedMakerOf(kube, ref);
  if (maker?.owner) return fromMaker(maker);
  const release = await releaseThatInstalled(kube, ref);
  if (release) return fromMaker(deletedFrom(release));

  const all = await usesNear(kube, ref);
  const uses = usesTo(all, ref);
  const [meant, fields] = [await meantSecret(kube, ref, all), describeFields(uses)];
  const mirror = mirrorOf(ref, sameNamed);
  // A near name counts for more than a maker that is only a guess, and a Secret that only has the keys for less.
  const guess = meant && (isByName(meant.likeness) || !(maker ?? mirror)) ? meant : undefined;
  if (maker && !mirror && !guess) return fromMaker(maker);

  const isForIssuer = evidence.some(
    ({ origin }) =>
      origin.kind === 'ClusterIssuer' || (origin.kind === 'Challenge' && origin.namespace !== ref.namespace),
  );
  const change = guess && `If it is, change ${fields ?? 'the name'} to ${guess.name}.`;
  // A Secret of the very name in another namespace, or something that may yet make it, leaves the guess in doubt.
  // One that fleetmend made does not, because the same chart has the same slip wherever it is installed.
  const isOnlyExplanation = !maker && sameNamed.every(isOwn);
  const standIn = guess && isOnlyExplanation ? await offerStandIn(ref, guess, uses, inspection) : undefined;
  const edits =
    guess?.isSure && isOnlyExplanation
      ? await editsOfUsers(kube, written(uses), (origin) => ({
          change: 'secret-name',
          ...origin,
          from: ref.name,
          to: guess.name,
        }))
      : undefined;
  const toCreate = isPull
    ? fixFor(ref, ['.dockerconfigjson'], PULL_TYPE)
    : fixFor(ref, wantedBy(ref.name, uses).keys?.slice(0, 50) ?? []);
  return {
    standIn: standIn?.fix && edits ? { ...standIn, fix: { ...standIn.fix, edits } } : standIn,
    summary: guess?.sentence ?? mirror?.state,
    advice: joined(
      change ?? (fields && `It is named in ${fields}.`),
      uses.length > 0 && uses.every(({ activity }) => activity === 'copy') && ONLY_IN_PODS,
      isForIssuer && CLUSTER_ISSUER_RULE,
      mirror?.advice ?? describeSameName(ref, sameNamed),
      guess || mirror ? 'Otherwise, create the Secret.' : 'Create the Secret, or correct its name.',
      !guess && !mirror && inspection.hasPolicy && ABOUT_SOURCES,
      isPull && howToCreateLogin(ref),
    ),
    fix: edits
      ? { ...toCreate, note: `Correct the name to ${guess?.name}, or else create the Secret.`, edits }
      : toCreate,
  };
}
