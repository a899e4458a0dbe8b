//! Certificates as the usual `openssl` commands make them, and OpenSSL's own server.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::aws::Daemon;
use crate::{Process, required_path};

const RECIPES: &str = r#"
    set -e
    openssl() { "$OPENSSL" "$@"; }
    rsa="-newkey rsa:2048" p256="-newkey ec -pkeyopt ec_paramgen_curve:P-256" p521="-newkey ec -pkeyopt ec_paramgen_curve:P-521"
    names=subjectAltName=IP:127.0.0.1
    echo $names >names
    echo subjectAltName=DNS:other.test >other-names

    # self NAME OPTION...: a certificate that is marked as an authority, as `req -x509` marks them all.
    self() { n=$1; shift; openssl req -x509 -nodes -days 30 -keyout $n.key -out $n.crt -subj /CN=$n "$@"; }
    # signed NAME KEY AUTHORITY OPTION...: of version 1, unless it has an `-extfile`.
    signed() {
        n=$1 key=$2 ca=$3; shift 3
        openssl req -new -nodes $key -keyout $n.key -out $n.csr -subj /CN=$n
        openssl x509 -req -in $n.csr -CA $ca.crt -CAkey $ca.key -days 30 -out $n.crt "$@"
    }
    self ca $rsa
    self p256-ca $p256
    self p521-ca $p521
    self impostor-ca $rsa -subj /CN=ca
    self limited-ca $p256 -addext "nameConstraints=critical,permitted;IP:10.0.0.0/255.0.0.0"
    self self-signed $rsa -addext $names
    self self-signed-other-name $p256 -addext subjectAltName=DNS:other.test
    self marked $p256 -addext $names -CA ca.crt -CAkey ca.key
    self marked-outside-limits $p256 -addext $names -CA limited-ca.crt -CAkey limited-ca.key
    signed no-authority "$p256" ca -extfile other-names
    self for-clients $p256 -addext $names -addext extendedKeyUsage=clientAuth -CA ca.crt -CAkey ca.key
    self long-serial $p256 -addext $names -set_serial 0x7102030405060708090a0b0c0d0e0f101112131415161718
    signed under-no-authority "$p256" no-authority -extfile names
    echo basicConstraints=CA:TRUE >authority
    signed expired-ca "$p256" ca -extfile authority -days -1
    signed under-expired-ca "$p256" expired-ca -extfile names
    signed ordinary "$p256" ca -extfile names
    signed other-name "$p256" ca -extfile other-names
    signed expired "$p256" ca -extfile names -days -1
    signed v1 "$rsa" ca
    signed v1-expired "$p256" ca -days -1
    signed p521 "$p521" p521-ca -extfile names
    signed sha512 "$p256" p256-ca -extfile names -sha512
    openssl ec -in p521.key -out p521-traditional.key
    openssl x509 -in v1.crt -text -noout | grep -q "Version: 1"
"#;

/// A set of certificates, each in `NAME.crt` with its key in `NAME.key`. The script above has their names.
pub struct Openssl(TempDir);

/// A running `openssl s_server`.
pub struct OpensslServer(Daemon);

impl Openssl {
    /// The set that all tests share.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Openssl> = LazyLock::new(|| {
            let directory = TempDir::new().expect("a temporary directory");
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", RECIPES]).current_dir(directory.path());
            Process::start(shell.env("OPENSSL", required_path("BULKHEAD_TEST_OPENSSL"))).finish().exits(0);
            Openssl(directory)
        });
        &SHARED
    }

    /// The PEM text in one of the files.
    pub fn pem(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).expect("one of the files")
    }

    /// Starts a server with the certificate of this `name` and further `options`. It serves `/state`, an empty state.
    pub fn serve(&self, name: &str, options: &str) -> OpensslServer {
        OpensslServer(Daemon::start(&required_path("BULKHEAD_TEST_OPENSSL"), "ACCEPT", |command, port| {
            let home = command.get_current_dir().expect("a home");
            let state = r#"{"version": 4, "serial": 1, "lineage": "served", "outputs": {}, "resources": []}"#;
            let authorities = self.pem("ca.crt") + &self.pem("p521-ca.crt");
            let identity = self.pem(&format!("{name}.crt")) + &self.pem(&format!("{name}.key"));
            for (file, text) in [("state", state), ("authorities", &authorities), ("identity", &identity)] {
                fs::write(home.join(file), text).expect("a writable directory");
            }
            command.args(["s_server", "-WWW", "-cert", "identity", "-accept", &format!("127.0.0.1:{port}")]);
            command.args(["-verifyCAfile", "authorities"]).args(options.split_whitespace());
        }))
    }
}

impl OpensslServer {
    /// Such as `https://127.0.0.1:41234`.
    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.0.port)
    }
}
