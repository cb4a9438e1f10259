//! A door to a centre that has no daemon, for the fuzzer.

use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;

use protocol::Refusal;
use site::Time;

use super::{Call, Door, Input, deputy};
use crate::{Answer, Centre, Fault, is_read};

/// Serves `visit`, and commits nothing. No job is launched, and this process never again starts a
/// deputy. `store` is the file of the centre's store.
pub fn unattended<T>(centre: &mut Centre, store: PathBuf, visit: impl FnOnce(Door) -> T) -> T {
    deputy::dismiss();
    let (inputs, inbox) = mpsc::channel();
    let door = Door::new(inputs, store, centre.host().clone());
    thread::scope(|scope| {
        scope.spawn(move || inbox.iter().for_each(|input| serve(centre, input)));
        visit(door)
    })
}

fn serve(centre: &mut Centre, input: Input) {
    let now = Time::now();
    match input {
        Input::Call(call) => {
            let _ = call
                .answer
                .send(answer(centre, &call, now).map_err(Refusal::from));
        }
        Input::Task(task, done) => {
            let outcome = task(centre, now).and_then(|()| settle(centre, now));
            let _ = done.send(outcome.map_err(Refusal::from));
        }
        Input::Look(look) => look(centre, now),
        _ => {}
    }
}

fn answer(centre: &mut Centre, call: &Call, now: Time) -> Result<Answer, Fault> {
    if !is_read(&call.request) {
        let reply = centre.change(&call.caller, call.request.clone(), now)?;
        return settle(centre, now).map(|()| Answer::Now(reply));
    }
    Ok(match centre.read(&call.caller, &call.request, now)? {
        // Another connection would not see what has not been committed.
        Answer::Deferred(read) => Answer::Now(read(centre.store())?),
        answer => answer,
    })
}

fn settle(centre: &mut Centre, now: Time) -> Result<(), Fault> {
    centre.schedule(now)?;
    Ok(centre.flush()?)
}
