export const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

/** An entry of a kustomization that kustomize downloads. */
export const REMOTE = /^(?:[a-z][\w+]*:\/\/|git::|[\w.-]+@[\w.-]+[:/]|github\.com[:/])/i;
