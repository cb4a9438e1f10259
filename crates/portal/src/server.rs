//! Connections. One thread moves all bytes, so a slow client costs no thread; requests are
//! answered on a pool once they have arrived whole.

use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fs, io, thread};

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::Portal;
use crate::form::Form;
use crate::gate::{self, Arrival};
use crate::reply::{Problem, Response};

const MOST_CONNECTIONS: usize = 1024;
const WORKERS: usize = 32;
/// For a handshake, and for a request's headers. It also ends an idle connection.
const PATIENCE: Duration = Duration::from_secs(15);
const PATIENCE_FOR_BODY: Duration = Duration::from_secs(60);
/// So that a client that never reads does not keep its place.
const LONGEST_CONNECTION: Duration = Duration::from_secs(3600);
const HEADER_BYTES: usize = 64 << 10;

/// With no address given, the port that was free last time is tried first, so bookmarks last.
pub fn listen(address: Option<SocketAddr>, memo: &Path) -> Result<TcpListener, String> {
    if let Some(address) = address {
        return TcpListener::bind(address).map_err(|error| {
            format!("cannot listen on {address}: {error}; change listen under [portal]")
        });
    }
    let last = fs::read_to_string(memo)
        .ok()
        .and_then(|text| text.trim().parse().ok());
    let ports = [last.unwrap_or(0), 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let listener = TcpListener::bind(&ports[..])
        .map_err(|error| format!("cannot listen on loopback: {error}"))?;
    let _ = listener
        .local_addr()
        .and_then(|address| fs::write(memo, address.port().to_string()));
    Ok(listener)
}

pub fn tls(files: &site::Tls) -> Result<TlsAcceptor, String> {
    let unusable = |file: &Path, error: &dyn std::fmt::Display| {
        format!(
            "cannot use {}: {error}; [portal] needs a certificate and its key, in PEM",
            file.display()
        )
    };
    let chain = CertificateDer::pem_file_iter(&files.certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|error| unusable(&files.certificate, &error))?;
    let key =
        PrivateKeyDer::from_pem_file(&files.key).map_err(|error| unusable(&files.key, &error))?;
    let config = rustls::ServerConfig::builder_with_provider(signin::cryptography())
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| unusable(&files.certificate, &error))?;
    Ok(Arc::new(config).into())
}

pub fn spawn(portal: Portal, listener: TcpListener, tls: Option<TlsAcceptor>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(WORKERS)
        .build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    thread::Builder::new()
        .spawn(move || runtime.block_on(accept(portal.into(), listener, tls)))
        .map(drop)
}

async fn accept(portal: Arc<Portal>, listener: tokio::net::TcpListener, tls: Option<TlsAcceptor>) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, peer)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (portal, tls) = (portal.clone(), tls.clone());
        tokio::spawn(timeout(LONGEST_CONNECTION, async move {
            match tls {
                None => converse(portal, stream, peer.ip()).await,
                Some(tls) => {
                    if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                        converse(portal, stream, peer.ip()).await;
                    }
                }
            }
            drop(place);
        }));
    }
}

async fn converse(portal: Arc<Portal>, stream: impl AsyncRead + AsyncWrite + Unpin, peer: IpAddr) {
    let service = service_fn(|request| {
        let portal = portal.clone();
        async move {
            Ok::<_, Infallible>(
                answer(portal, request, peer)
                    .await
                    .map(|body| Full::new(Bytes::from(body))),
            )
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(HEADER_BYTES);
    // A client that hangs up or speaks nonsense has nobody to be told.
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}

async fn answer(portal: Arc<Portal>, request: Request<Incoming>, peer: IpAddr) -> Response {
    let (head, body) = request.into_parts();
    let body = read(&portal, &head, body).await;
    let form = match &body {
        Ok(body) => form(&head, body).await,
        Err(_) => Form::default(),
    };
    let answered = spawn_blocking(move || {
        gate::respond(
            &portal,
            Arrival {
                head,
                peer,
                body,
                form,
            },
        )
    })
    .await;
    answered.unwrap_or_else(|_| {
        crate::reply::bare(
            StatusCode::INTERNAL_SERVER_ERROR,
            "hpcsite failed at this request; the centre's log says where",
        )
    })
}

pub fn answer_whole(portal: &Portal, request: Request<Vec<u8>>) -> Response {
    let (head, body) = request.map(Bytes::from).into_parts();
    // With all of the body there, reading its form never waits.
    let form = match pin!(form(&head, &body)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(form) => form,
        Poll::Pending => Form::default(),
    };
    let (peer, body) = (portal.address.ip(), Ok(body));
    gate::respond(
        portal,
        Arrival {
            head,
            peer,
            body,
            form,
        },
    )
}

/// Only someone who is signed in may send more than a small form.
async fn read(portal: &Arc<Portal>, head: &Parts, mut body: Incoming) -> Result<Bytes, Problem> {
    let mut limit = gate::SMALL_BODY;
    if body
        .size_hint()
        .upper()
        .is_none_or(|size| size > limit as u64)
    {
        let (portal, head) = (portal.clone(), head.clone());
        limit = spawn_blocking(move || gate::body_limit(&portal, &head))
            .await
            .unwrap_or(limit);
    }
    match timeout(PATIENCE_FOR_BODY, Limited::new(&mut body, limit).collect()).await {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(error)) if error.is::<http_body_util::LengthLimitError>() => {
            // A client that is still sending would see a reset rather than the answer.
            let _ = timeout(PATIENCE, async {
                while let Some(Ok(_)) = body.frame().await {}
            })
            .await;
            Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the request is larger than {} KiB", limit >> 10),
                "send less; a browser's Back button keeps what was typed",
            ))
        }
        _ => Err(Problem::new(
            StatusCode::REQUEST_TIMEOUT,
            "the request did not arrive whole",
            "send it again",
        )),
    }
}

async fn form(head: &Parts, body: &Bytes) -> Form {
    let kind = head
        .headers
        .get(header::CONTENT_TYPE)
        .and_then(|kind| kind.to_str().ok())
        .unwrap_or_default();
    if kind.starts_with("application/x-www-form-urlencoded") {
        return Form::decode(body);
    }
    let Ok(boundary) = multer::parse_boundary(kind) else {
        return Form::default();
    };
    let mut parts = multer::Multipart::new(Full::new(body.clone()).into_data_stream(), boundary);
    let mut form = Form::default();
    while let Ok(Some(part)) = parts.next_field().await {
        let name = part.name().unwrap_or_default().to_owned();
        match (part.file_name().map(str::to_owned), part.bytes().await) {
            (Some(file), Ok(bytes)) => {
                form.file = Some(bytes.to_vec()).filter(|bytes| !bytes.is_empty());
                form.uploads.push((file, bytes));
            }
            (None, Ok(bytes)) => form.add(name, &String::from_utf8_lossy(&bytes)),
            (_, Err(_)) => break,
        }
    }
    form
}
