import sshpk from 'sshpk';

/** A self-signed certificate for these names, and its key, as PEM. */
export function selfSigned(...hosts: string[]) {
  const key = sshpk.generatePrivateKey('ecdsa');
  const certificate = sshpk.createSelfSignedCertificate(hosts.map(sshpk.identityForHost), key, {
    validFrom: new Date(Date.now() - 3_600_000),
    validUntil: new Date(Date.now() + 3_600_000),
  });
  return { key: key.toString('pkcs8'), cert: certificate.toString('pem') };
}
