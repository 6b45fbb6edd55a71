import type { Rendered } from '../unit';
import { application } from './argo';
import { type Deployment, deployerKindOf, type Surroundings } from './deployer';
import { fluxKustomization, helmRelease } from './flux';

const READERS = { Kustomization: fluxKustomization, HelmRelease: helmRelease, Application: application };

/** What an object has Flux or Argo CD deploy. It throws if the object is not valid, or names something that is missing. */
export function deploymentOf(deployer: Rendered, around: Surroundings): Deployment {
  const kind = deployerKindOf(deployer.object);
  return kind ? READERS[kind](deployer, around) : { units: [] };
}
