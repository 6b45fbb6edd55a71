// Every kind of step. Each is exported under the name that its steps have as `op`.
export { attachPullSecret } from './attach-pull-secret';
export { create } from './create';
export { linkToken } from './link-token';
export { mendValue } from './mend-value';
export { refillToken } from './refill-token';
export { restart } from './restart';
export { retypeSecret } from './retype/retype-secret';
