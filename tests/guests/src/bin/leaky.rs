//! A provider whose every read leaves a megabyte, a socket and a lock behind.

use std::hint::black_box;
use std::mem::forget;

use bulkhead_sdk::prelude::*;

fn main() {}

#[derive(Provider)]
#[provider(resources(Sieve))]
struct Leaky {
    /// Of a server on loopback.
    port: u16,
}

#[derive(Schema)]
struct Sieve {
    name: String,
}

impl Resource for Sieve {
    type Provider = Leaky;
    type Output = ();

    fn create(&mut self, _: &Context<Leaky>) -> Result<()> {
        Ok(())
    }

    fn read(self, cx: &Context<Leaky>, (): ()) -> Result<Option<(Self, ())>> {
        forget((black_box(vec![1_u8; 1 << 20]), cx.connect("127.0.0.1", cx.port, None)?, cx.lock(&self.name)?));
        Ok(Some((self, ())))
    }

    fn delete(&self, _: &Context<Leaky>, (): &()) -> Result<()> {
        Ok(())
    }
}
