import { expect, test } from 'vitest';
import { correctedAddress } from '../../stores/s3/region.js';

function endpointAfter(endpoint: string, headers: object) {
  const asked = { endpoint, region: 'us-east-1' };
  return correctedAddress(asked, new URL(`${endpoint}/runs/a`), { statusCode: 301, headers }, '')?.endpoint;
}

test.each([
  ['s3.amazonaws.com', 's3.eu-west-1.amazonaws.com'],
  ['s3.us-east-1.amazonaws.com', 's3.eu-west-1.amazonaws.com'],
  ['s3-us-west-2.amazonaws.com', 's3.eu-west-1.amazonaws.com'],
  ['s3-fips.dualstack.us-gov-east-1.amazonaws.com', 's3-fips.dualstack.eu-west-1.amazonaws.com'],
  ['s3.cloud.test', 's3.cloud.test'],
  ['s3.us-east-1.test', 's3.us-east-1.test'],
])('a bucket in eu-west-1 that was sought at %s is at %s', (asked, found) => {
  expect(endpointAfter(`https://${asked}`, { 'x-amz-bucket-region': 'eu-west-1' })).toBe(`https://${found}`);
});

test.each([
  { location: 'http://other.test/runs/a' },
  { location: 'https://other.test/sign-in' },
  { 'x-amz-bucket-region': 'other.test/' },
])('the redirect %j is not followed', (headers) => {
  expect(endpointAfter('https://s3.us-east-1.cloud.test', headers)).toBeUndefined();
});
