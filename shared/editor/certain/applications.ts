import { Doubt } from './doubt';
import type { Search, Site, Use } from './site';

// A new rule may go to the same application in other clusters and environments. It must never go to another application.

const ENVIRONMENT = /^(?:prod(?:uction)?|preprod|stag(?:e|ing)|stg|dev(?:elopment)?|test(?:ing)?|qa|uat|canary)$/;
const REGION = /^(?:eu|us|uk|ap|asia|emea|apac|north|south|east|west|central)\d*$/;

/** A name without the words that only say where it runs. In the cluster "edge-1", "web-edge-1" and "prod-web" are "web". */
const withoutPlace = (name: string, cluster = ''): string =>
  `-${name}-`
    .replace(`-${cluster}-`, '-')
    .split('-')
    .filter((word) => word && !ENVIRONMENT.test(word) && !REGION.test(word))
    .join('-');

/** Throws unless every use of the file has the same name and the same namespace, apart from where it runs. */
export function checkIsOneApplication({ layout }: Search, { path, reach }: Site): void {
  const uses: (Use & { cluster?: string })[] = [
    // Where it is not known which cluster has a use, it may be named after any of them.
    ...reach.clusters.map((use) => (use.isSure ? use : { ...use, cluster: undefined })),
    ...reach.unknownPlaces,
  ];
  function wordsIn(name: string, cluster: string | undefined): string {
    const named = (): string | undefined => layout.clusters.find((each) => `-${name}-`.includes(`-${each}-`));
    return withoutPlace(name, cluster ?? layout.once(`cluster in ${name}`, named));
  }
  const names = uses.map(({ release, target, cluster }) => wordsIn(release ?? target.name, cluster));
  // A namespace such as "staging" says nothing about the application.
  const namespaces = uses.map(({ target, cluster }) => wordsIn(target.namespace ?? '', cluster)).filter(Boolean);
  if (new Set(names).size > 1 || new Set(namespaces).size > 1) throw new Doubt('other-apps', [path]);
}
