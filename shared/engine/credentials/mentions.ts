import { type AnyObject, podSpecsIn } from '../graph/references';
import { scriptsOf } from '../scan/outline';

// Finds the words in an object that may be a Secret's name, though no field of its kind says so.

const MAX_MENTIONS = 50;
/** What follows a flag or a variable that is about a Secret or a certificate. */
const AFTER_HINT = /(?:secret|cert)[\w-]{0,40}[= ]["']?(?=([a-z0-9][a-z0-9./-]{0,316}))/gi;
/** A whole value such as "db-login" or "shop/db". A single word is too often the name of the application. */
const NAME_LIKE = /(?:^|=)([a-z][a-z0-9]{0,62}[-/][a-z0-9./-]{1,253})$/;
const ABOUT_SECRETS = /secret|cert|credential|auth|tls/i;

/** An ingress controller, for one, is told of a Secret by an annotation such as "auth-secret". */
const inAnnotations = ({ metadata }: AnyObject): string[] =>
  Object.entries(metadata.annotations ?? {})
    .filter(([key]) => ABOUT_SECRETS.test(key.slice(key.indexOf('/') + 1)))
    .flatMap(([, value]) => value.split(/[\s,]+/, MAX_MENTIONS))
    .filter((word) => /^[a-z0-9][a-z0-9./-]{0,316}$/.test(word));

/** Each is a name or `namespace/name`. The likeliest come first. */
export function mentionsIn(object: AnyObject): string[] {
  const variables = podSpecsIn(object.spec)
    .flatMap(({ spec }) => spec.containers.flatMap((each) => (Array.isArray(each?.env) ? each.env : [])))
    .filter((each) => typeof each?.name === 'string' && typeof each.value === 'string');
  const settings = [...scriptsOf(object), ...variables.map(({ name, value }) => `${name}=${value}`)];
  const hinted = Array.from(settings.join(' ').matchAll(AFTER_HINT), ([, word = '']) => word);
  const whole = settings.flatMap((each) => NAME_LIKE.exec(each)?.[1] ?? []);
  return [...new Set([...inAnnotations(object), ...hinted, ...whole])].slice(0, MAX_MENTIONS);
}
