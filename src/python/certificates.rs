//! The certificates under which stand-ins answer. Their keys are no secret: they are trusted only
//! inside a sandbox, which has no network. Fixed keys make the same files each time.

use std::collections::BTreeSet;

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};

/// What comes before an Ed25519 key's 32 bytes in PKCS #8.
const KEY_HEADING: [u8; 16] = [
    0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20,
];

pub struct Certificates {
    pub authority: String,
    /// With its key.
    pub server: String,
}

fn fixed_key(seed: u8) -> Result<KeyPair> {
    Ok(KeyPair::try_from([&KEY_HEADING[..], &[seed; 32]].concat())?)
}

pub fn certificates_for(hosts: BTreeSet<String>) -> Result<Certificates> {
    let (authority_key, server_key) = (fixed_key(1)?, fixed_key(2)?);
    let mut authority = CertificateParams::default();
    authority
        .distinguished_name
        .push(DnType::CommonName, "probe's stand-ins");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];

    let mut server = CertificateParams::new(Vec::from_iter(
        hosts
            .into_iter()
            .chain(["localhost", "127.0.0.1"].map(String::from)),
    ))?;
    server
        .distinguished_name
        .push(DnType::CommonName, "a stand-in");
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    // Python 3.13 and later insist on it.
    server.use_authority_key_identifier_extension = true;
    let signed = server.signed_by(
        &server_key,
        &Issuer::from_params(&authority, &authority_key),
    )?;
    Ok(Certificates {
        authority: authority.self_signed(&authority_key)?.pem(),
        server: signed.pem() + &server_key.serialize_pem(),
    })
}
