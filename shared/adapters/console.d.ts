/** Made by scripts/console.ts. */
declare module 'virtual:console' {
  const files: Record<string, string>;
  export default files;
}
