import type { FactOf } from '../../findings/schema';
import { plain } from '../../util/text';
import { DAY } from '../../util/time';
import { naming } from '../../util/words';
import { RELEASE_NAMESPACE_ANNOTATION, releaseOf } from '../clues/helm';
import { ownerOf } from '../clues/ownership';
import { collect, describeRef, isKnownKind, type Metadata, pathOf, unlessForbidden } from '../kube';
import { type Description, healthy, quiet, type Repair } from '../repairs/repair';
import { MANAGED_BY } from '../steps/step';

type Conflict = FactOf<'helm-ownership'>;

export function describeConflict(
  { objectKind, name, namespace, release }: Conflict,
  holder?: string,
): Description<string> & { advice: string } {
  const object = objectKind && name ? describeRef({ kind: objectKind, namespace, name }) : 'an object';
  return {
    summary: `Helm will not install ${release ? `the release ${release}` : 'a release'}, because ${object} exists and ${holder ? `belongs to the ${holder}` : 'is not marked as its own'}.`,
    advice: holder
      ? 'Two owners would overwrite each other. Leave it out of one of them, or give it another name in one.'
      : 'If the release is meant to have it, save a copy of it, and run Helm with --take-ownership. That overwrites it with what the chart says. Otherwise leave it out of the chart, or rename it there.',
  };
}

/** Helm names only the marks that are wrong, so one that it does not name was right. */
function isAdoptable(metadata: Metadata, { release, releaseNamespace }: Conflict): boolean {
  const its = releaseOf(metadata);
  const isMarked =
    metadata.labels?.[MANAGED_BY] === 'Helm' && metadata.annotations?.[RELEASE_NAMESPACE_ANNOTATION] !== undefined;
  return (
    isMarked &&
    its !== undefined &&
    its.name === (release ?? its.name) &&
    its.namespace === (releaseNamespace ?? its.namespace)
  );
}

export const helmOwnership: Repair<Conflict, 'helm-ownership'> = {
  name: 'helm-ownership',
  facts: ['helm-ownership'],
  codes: { 'helm-ownership': "Helm will not take over an object that is not marked as its release's." },
  needs: [],

  claim: ({ objectKind: kind, name, namespace }) =>
    kind && name ? { target: namespace ? { kind, namespace, name } : { kind, name, clusterScoped: true } } : undefined,

  async inspect({ target: { kind, namespace, name }, evidence, kube, now }) {
    const last = evidence.toSorted((a, b) => b.lastSeen - a.lastSeen)[0];
    // The chart may have been changed instead, which the cluster does not show.
    if (!last || last.lastSeen < now - DAY) return quiet('It has not been reported for a day.');
    const options = { namespace, fieldSelector: `metadata.name=${name}` };
    const found = isKnownKind(kind)
      ? await unlessForbidden(collect(kube.listMetadata(kind, options)), undefined)
      : undefined;
    const [live] = found ?? [];
    if (found && (!live || isAdoptable(live, last.fact))) return healthy("It is no longer in the release's way.");
    const release = live && releaseOf(live);
    const holder = release
      ? `Helm release ${plain(pathOf(release))}`
      : live?.ownerReferences?.length
        ? ownerOf(live)?.description
        : undefined;
    const { summary, advice } = describeConflict(last.fact, holder);
    const caveat = found ? '' : ` fleetmend cannot read a ${kind}, so it has only Helm's message to go by.`;
    return {
      verdict: 'diagnosis',
      code: 'helm-ownership',
      owner: live && ownerOf(live)?.description,
      summary: naming([release?.namespace], summary),
      advice: advice + caveat,
    };
  },

  explain: (fact) => describeConflict(fact),
};
