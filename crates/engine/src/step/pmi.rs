//! A server of the PMI-1 wire protocol, by which the ranks of an MPICH program find each other
//! when `srun` starts them directly. Without one, each would quietly run as a world of its own.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use nix::poll::{PollFd, PollFlags};

/// Well above the longest key and value that the server admits to.
const LONGEST_LINE: usize = 8192;

/// A rank called `MPI_Abort`, or left without `MPI_Finalize`, so the others would wait for ever.
pub struct Abort {
    pub rank: usize,
}

struct Rank {
    /// `None` once it has hung up.
    stream: Option<UnixStream>,
    pending: Vec<u8>,
    /// Between `init` and `finalize`.
    active: bool,
}

pub struct Server {
    name: String,
    ranks: Vec<Rank>,
    values: HashMap<String, String>,
    at_barrier: usize,
}

impl Server {
    pub fn new(job: u64, step: u32, size: usize) -> Self {
        // Stand-ins or not, all ranks share this host's memory.
        let mapping = (
            "PMI_process_mapping".into(),
            format!("(vector,(0,1,{size}))"),
        );
        Self {
            name: format!("kvs_{job}_{step}"),
            ranks: Vec::new(),
            values: HashMap::from([mapping]),
            at_barrier: 0,
        }
    }

    /// The socket for the next rank.
    pub fn connect(&mut self) -> io::Result<OwnedFd> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        self.ranks.push(Rank {
            stream: Some(ours),
            pending: Vec::new(),
            active: false,
        });
        Ok(theirs.into())
    }

    pub fn fds(&self) -> impl Iterator<Item = PollFd<'_>> {
        let streams = self.ranks.iter().filter_map(|rank| rank.stream.as_ref());
        streams.map(|stream| PollFd::new(stream.as_fd(), PollFlags::POLLIN))
    }

    /// `ready` is in the order of [`Self::fds`].
    pub fn serve(&mut self, ready: &[bool]) -> Result<(), Abort> {
        let connected = (0..self.ranks.len()).filter(|&rank| self.ranks[rank].stream.is_some());
        let ready: Vec<_> = connected.zip(ready).filter(|(_, ready)| **ready).collect();
        for (rank, _) in ready {
            for line in self.ranks[rank].read_lines().ok_or(Abort { rank })?.lines() {
                self.answer(rank, line)?;
            }
        }
        Ok(())
    }

    fn answer(&mut self, rank: usize, line: &str) -> Result<(), Abort> {
        let field = |name: &str| {
            let mut words = line.split(' ').filter_map(|word| word.split_once('='));
            words
                .find(|(key, _)| *key == name)
                .map_or("", |(_, value)| value)
        };
        let reply = match field("cmd") {
            "init" => {
                self.ranks[rank].active = true;
                let code = if field("pmi_version") == "1" { 0 } else { -1 };
                format!("response_to_init pmi_version=1 pmi_subversion=1 rc={code}")
            }
            "get_maxes" => "maxes kvsname_max=256 keylen_max=64 vallen_max=1024".into(),
            "get_appnum" => "appnum appnum=0".into(),
            "get_my_kvsname" => format!("my_kvsname kvsname={}", self.name),
            "get_universe_size" => format!("universe_size size={}", self.ranks.len()),
            "put" => {
                self.values
                    .insert(field("key").into(), field("value").into());
                "put_result rc=0 msg=success".into()
            }
            "get" => match self.values.get(field("key")) {
                Some(value) => format!("get_result rc=0 msg=success value={value}"),
                None => "get_result rc=-1 msg=key_not_found value=unknown".into(),
            },
            "barrier_in" => {
                self.at_barrier = (self.at_barrier + 1) % self.ranks.len();
                if self.at_barrier == 0 {
                    self.ranks
                        .iter_mut()
                        .for_each(|rank| rank.send("barrier_out"));
                }
                return Ok(());
            }
            "finalize" => {
                self.ranks[rank].active = false;
                "finalize_ack".into()
            }
            // `abort`, or spawning and name publishing, which only `mpirun` offers.
            _ => return Err(Abort { rank }),
        };
        self.ranks[rank].send(&reply);
        Ok(())
    }
}

impl Rank {
    /// The whole lines that have arrived, or `None` if the rank has left in mid-run.
    fn read_lines(&mut self) -> Option<String> {
        let mut buffer = [0; LONGEST_LINE];
        match self.stream.as_ref()?.read(&mut buffer) {
            Ok(length @ 1..) if self.pending.len() < LONGEST_LINE => {
                self.pending.extend(&buffer[..length]);
                let end = self.pending.iter().rposition(|&byte| byte == b'\n');
                let lines = self.pending.drain(..end.map_or(0, |end| end + 1));
                Some(String::from_utf8_lossy(lines.as_slice()).into_owned())
            }
            _ => {
                self.stream = None;
                (!self.active).then(String::new)
            }
        }
    }

    /// A rank waits for each reply before it asks again, so there is always room for one.
    fn send(&mut self, reply: &str) {
        if let Some(stream) = &mut self.stream {
            let _ = stream.write_all(format!("cmd={reply}\n").as_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    fn ask(server: &mut Server, ranks: &[UnixStream], rank: usize, line: &str) {
        writeln!(&ranks[rank], "{line}").unwrap();
        assert!(server.serve(&[rank == 0, rank == 1]).is_ok());
    }

    #[test]
    fn ranks_exchange_values_and_one_that_leaves_early_aborts_the_rest() {
        let mut server = Server::new(7, 0, 2);
        let ranks = [(); 2].map(|()| UnixStream::from(server.connect().unwrap()));
        for (rank, line) in [
            (0, "cmd=init pmi_version=1 pmi_subversion=1"),
            (0, "cmd=put kvsname=kvs_7_0 key=card value=a=b"),
            (0, "cmd=barrier_in"),
            (1, "cmd=barrier_in"),
            (1, "cmd=get kvsname=kvs_7_0 key=card"),
        ] {
            ask(&mut server, &ranks, rank, line);
        }
        let [first, second] = ranks;
        let replies: Vec<_> = BufReader::new(second).lines().take(2).flatten().collect();
        assert_eq!(
            replies,
            [
                "cmd=barrier_out",
                "cmd=get_result rc=0 msg=success value=a=b"
            ]
        );

        assert!(server.serve(&[false, true]).is_ok());
        drop(first);
        assert!(matches!(server.serve(&[true]), Err(Abort { rank: 0 })));
    }
}
