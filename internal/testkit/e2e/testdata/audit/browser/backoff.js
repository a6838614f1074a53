export const delay = retries => Math.random() * Math.min(250 * 2 ** retries, 2000);
