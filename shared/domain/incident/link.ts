/** The fault's page in the console. Nothing if the back end does not know where browsers reach it. */
export const linkTo = (publicUrl: string | undefined, fingerprint: string): string | undefined =>
  publicUrl && `${publicUrl}/faults/${fingerprint}`;
