export { type CloudflareStagingOptions, cloudflareStaging } from './staging.js';
