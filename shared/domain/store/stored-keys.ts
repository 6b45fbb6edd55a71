/** Fields that are stored under another name than they have in code, as `{ inCode: 'stored' }`, and lists that hold more. */
export interface StoredKeys {
  [field: string]: string | [itemKeys: StoredKeys];
}

export function withKeys(keys: StoredKeys, record: object, form: 'stored' | 'code'): object {
  let fields: Record<string, unknown> = { ...record };
  for (const [field, stored] of Object.entries(keys)) {
    if (typeof stored !== 'string') {
      fields[field] = (fields[field] as object[] | undefined)?.map((item) => withKeys(stored[0], item, form));
      continue;
    }
    const [from, to] = form === 'stored' ? [field, stored] : [stored, field];
    if (!(from in fields)) continue;
    // After a `delete`, every later copy of the record would be slow.
    const { [from]: value, ...rest } = fields;
    fields = { ...rest, [to]: value };
  }
  return fields;
}
