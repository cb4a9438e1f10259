//! Proposals.

use protocol::{Page, Paging, Proposal, ProposalId};
use rusqlite::{Row, params};
use site::{ProjectName, Time, UserName};

use crate::column::{Columns, Json, Unsigned, Word};
use crate::{Result, Store};

const SELECT: &str = "SELECT id, applicant, filed, asked, state, decision FROM proposals";

fn read(row: &Row) -> rusqlite::Result<Proposal> {
    Ok(Proposal {
        id: ProposalId(row.unsigned(0)?),
        applicant: row.text(1)?,
        filed: Time(row.get(2)?),
        asked: row.json(3)?,
        state: row.word(4)?,
        decision: row.json(5)?,
    })
}

impl Store {
    pub fn next_proposal_id(&self) -> Result<ProposalId> {
        self.one("SELECT ifnull(max(id), 0) + 1 FROM proposals", [], |row| {
            row.unsigned(0).map(ProposalId)
        })
    }

    pub fn put_proposal(&self, proposal: &Proposal) -> Result<()> {
        self.write(
            "REPLACE INTO proposals VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
            params![
                Unsigned(proposal.id.0),
                proposal.applicant.as_str(),
                proposal.asked.project.as_str(),
                proposal.filed.0,
                Json(&proposal.asked),
                Word(proposal.state),
                Json(&proposal.decision),
            ],
        )
    }

    pub fn proposal(&self, id: ProposalId) -> Result<Option<Proposal>> {
        Ok(self
            .all(&format!("{SELECT} WHERE id = ?1"), [Unsigned(id.0)], read)?
            .pop())
    }

    /// Oldest first.
    pub fn pending_proposals(&self) -> Result<Vec<Proposal>> {
        self.all(
            &format!("{SELECT} WHERE state = 'pending' ORDER BY id"),
            [],
            read,
        )
    }

    /// Newest first. With `only`, just that user's and those for more of these projects.
    pub fn proposals(
        &self,
        get: &protocol::GetProposals,
        only: Option<(&UserName, Vec<&ProjectName>)>,
    ) -> Result<Page<Proposal>> {
        let paging: Paging = get.paging;
        let (user, projects) = only.unzip();
        let rows = self.all(
            &format!("{SELECT} {}", include_str!("../sql/select_proposals.sql")),
            params![
                Unsigned(paging.after.unwrap_or(u64::MAX)),
                get.pending_only,
                get.project,
                user.map(UserName::as_str),
                Json(projects.unwrap_or_default()),
                Unsigned(paging.size() as u64 + 1),
            ],
            |row| read(row).map(|proposal| (proposal.id.0, proposal)),
        )?;
        Ok(paging.by_key(rows))
    }
}
