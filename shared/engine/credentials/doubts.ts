/** Why a Secret that nothing names may be needed all the same. */
export const DOUBTS = {
  'api-readers': 'An account may read it through the API.',
  'beside-controller': 'A controller in its namespace may read every Secret.',
  mentioned: "An annotation, or a container's arguments or variables, mention its name.",
  owned: 'Another object owns it, and that controller may read it.',
  marked: 'Its type, labels or annotations are those that a tool looks for.',
  untracked: 'This version of Kubernetes does not record when a token is used.',
  unread: 'Not everything that could name it was read.',
} as const;
export type Doubt = keyof typeof DOUBTS;
